#include "top/tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>

#include "analyze/stacks/function_table.h"
#include "analyze/stacks/own_frames.h"
#include "analyze/stacks/waits.h"
#include "analyze/words.h"
#include "formats/printable.h"
#include "formats/text/page.h"

namespace hotstack {
namespace {

TopTable::Cell percent_cell(double part, double whole) {
  const double percent = std::min(100.0, whole > 0 ? 100 * part / whole : 0);
  return {part > 0 ? fmt::format("{:.1f}%", percent) : "", percent};
}

std::string highlighted(const std::string& line, size_t width) {
  return "\x1b[7m" + padded(line, width) + "\x1b[0m";
}

// Where a thread was at its latest sample, and what it waited for.
std::string now_words(const Profile& whole, const Thread& thread, Waits& waits) {
  const Run& run = thread.runs.back();
  std::string place = user_place(whole, run.stack);
  if (place.empty()) place = own_place(whole, run.stack);
  if (place.empty() && !is_complete(whole.stacks.end(run.stack))) {
    place = fmt::format(" [{}]", describe(whole.stacks.end(run.stack)));
  }
  const std::string wait = waits.of(thread, run).words();
  if (run.state == ThreadState::sleeping && !wait.empty()) return "waits" + place + " " + wait;
  return std::string(describe(run.state)) + place;
}

}  // namespace

TopTable::TopTable(std::vector<Column> columns)
    : columns_(std::move(columns)), orders_(columns_.size()) {
  std::iota(orders_.begin(), orders_.end(), 0);
}

void TopTable::fill(std::vector<Row> rows, const std::string& filter) {
  rows_ = std::move(rows);
  std::erase_if(rows_, [&](const Row& row) {
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (!columns_[i].figure && strcasestr(row.cells[i].text.c_str(), filter.c_str()) != nullptr) {
        return false;
      }
    }
    return true;
  });
  sort();
}

void TopTable::next_order() {
  std::rotate(orders_.begin(), orders_.begin() + 1, orders_.end());
  followed_.clear();
  sort();
}

void TopTable::sort() {
  std::ranges::stable_sort(rows_, [&](const Row& a, const Row& b) {
    for (const size_t column : orders_) {
      const Cell& left = a.cells[column];
      const Cell& right = b.cells[column];
      if (left.value != right.value) return (left.value > right.value) == columns_[column].figure;
      if (left.text != right.text) return left.text < right.text;
    }
    return false;
  });
  const auto followed = std::ranges::find(rows_, followed_, &Row::key);
  cursor_ = followed == rows_.end() ? 0 : followed - rows_.begin();
}

void TopTable::move(ptrdiff_t rows) {
  if (rows_.empty()) return;
  cursor_ = std::clamp<ptrdiff_t>(static_cast<ptrdiff_t>(cursor_) + rows, 0, std::ssize(rows_) - 1);
  followed_ = cursor_ == 0 ? "" : rows_[cursor_].key;
}

std::vector<std::string> TopTable::lines(size_t height, size_t width, bool focused) {
  if (height == 0) return {};
  const size_t room = std::min(height - 1, rows_.size());
  first_shown_ = std::min({first_shown_, cursor_, rows_.size() - room});
  if (room > 0 && cursor_ >= first_shown_ + room) first_shown_ = cursor_ + 1 - room;

  Row heading;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const std::string mark = i == orders_[0] ? "▾" : "";
    heading.cells.push_back(
        {columns_[i].figure ? mark + columns_[i].title : columns_[i].title + mark});
  }
  std::vector<const Row*> shown = {&heading};
  for (size_t i = 0; i < room; ++i) shown.push_back(&rows_[first_shown_ + i]);

  std::vector<std::string> lines(shown.size());
  for (size_t column = 0; column < columns_.size(); ++column) {
    size_t cell_width = std::max<size_t>(columns_[column].title.size() + 1, 6);
    for (const Row* row : shown)
      cell_width = std::max(cell_width, display_width(row->cells[column].text));
    for (size_t i = 0; i < shown.size(); ++i) {
      const std::string& text = shown[i]->cells[column].text;
      if (column + 1 == columns_.size()) {
        const size_t left = width - std::min(width, display_width(lines[i]));
        // What a thread waits for comes last, and gives way to the name of its function.
        const bool is_sentence =
            text.starts_with("waits ") && left > 1 && display_width(text) > left;
        lines[i] += is_sentence ? std::string(first_columns(text, left - 1)) + "…"
                                : shorten_name(text, left);
      } else if (columns_[column].figure) {
        lines[i].append(cell_width - display_width(text), ' ').append(text).append("  ");
      } else {
        lines[i] += padded(text, cell_width) + "  ";
      }
    }
  }
  for (std::string& line : lines) line = std::string(first_columns(line, width));
  lines[0] = "\x1b[1m" + lines[0] + "\x1b[0m";
  if (focused && room > 0) {
    std::string& line = lines[1 + cursor_ - first_shown_];
    line = highlighted(line, width);
  }
  return lines;
}

TopTable make_function_table() {
  return TopTable(
      {{"Self", true}, {"Total", true}, {"Wait self", true}, {"Wait total", true}, {"Function"}});
}

TopTable make_thread_table() {
  return TopTable({{"CPU", true}, {"Kernel", true}, {"Id"}, {"Thread"}, {"Now"}});
}

std::vector<TopTable::Row> function_rows(const Profile& shown, const View& view) {
  const Labeller labeller(shown, view);
  std::map<LabelId, TopTable::Row> by_label;
  for (const bool running : {true, false}) {
    uint64_t samples = 0;
    const auto functions = function_table(shown, labeller, [&](const Thread&, const Run& run) {
      const bool kept = (run.state == ThreadState::running) == running;
      if (kept) samples += run.count;
      return kept;
    });
    for (const FunctionRow& function : functions) {
      const std::string& label = labeller.text(function.label);
      TopTable::Row& row = by_label[function.label];
      if (row.cells.empty()) row = {label, {{}, {}, {}, {}, {printable(label)}}};
      row.cells[running ? 0 : 2] = percent_cell(function.self, samples);
      row.cells[running ? 1 : 3] = percent_cell(function.total, samples);
    }
  }
  std::vector<TopTable::Row> rows;
  rows.reserve(by_label.size());
  for (auto& entry : by_label) rows.push_back(std::move(entry.second));
  return rows;
}

std::vector<TopTable::Row> thread_rows(const Profile& whole, const Profile& shown) {
  Waits waits(whole);
  Nanos latest{};
  for (const Thread& thread : whole.threads) {
    if (!thread.runs.empty()) latest = std::max(latest, thread.runs.back().end());
  }
  std::vector<TopTable::Row> rows;
  for (size_t i = 0; i < whole.threads.size(); ++i) {
    if (shown.threads[i].runs.empty()) continue;
    const Thread& thread = whole.threads[i];
    Nanos cpu{};
    Nanos system{};
    for (const Run& run : thread.runs) {
      cpu += run.cpu_time;
      system += run.system_time;
    }
    const Run& last = thread.runs.back();
    const bool ended =
        latest - last.end() > std::max<Nanos>(3 * last.period, std::chrono::seconds(1));
    const std::string id = std::to_string(thread.tid);
    const std::string inner = thread.inner_tid == 0 ? "" : fmt::format(" ({})", thread.inner_tid);
    // Less than a thousandth would reorder idle threads at every refresh, for no visible reason.
    const auto share = [&](Nanos time) {
      return percent_cell(percent_of(in_seconds(time), in_seconds(latest)), 100);
    };
    rows.push_back({id,
                    {share(cpu),
                     share(std::min(system, cpu)),
                     {id + inner, static_cast<double>(thread.tid)},
                     {printable(thread.name)},
                     {ended ? "ended" : printable(now_words(whole, thread, waits))}}});
  }
  return rows;
}

}  // namespace hotstack
