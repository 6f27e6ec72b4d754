#include "formats/text/outline.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyze/stacks/own_frames.h"
#include "analyze/words.h"
#include "formats/printable.h"
#include "os/parse.h"

namespace hotstack {
namespace {

// A function that comes again within this many frames is taken to recur.
constexpr size_t kLongestCycle = 24;

void cover_row(OutlineRow& row, const OutlineRow& other) {
  row.first_line = std::min(row.first_line, other.first_line);
  row.last_line = std::max(row.last_line, other.last_line);
  row.inlined &= other.inlined;
  row.guessed |= other.guessed;
}

// How many frames, from the first on, are one recursion: functions that call each other in any
// order, and appear twice each on average. 1 if there is none. `again[i]` is the distance to the
// next frame of the same function, or 0.
size_t recursion_size(std::span<const uint8_t> again) {
  size_t size = 1;
  size_t functions = 0;
  for (size_t i = 0; i < size && functions <= 2 * kLongestCycle; ++i) {
    size = std::max(size, i + again[i] + 1);
    if (again[i] == 0) ++functions;
  }
  return size >= 2 * functions ? size : 1;
}

std::string depth_words(const OutlineRow& row) {
  if (row.least_frames == row.most_frames) return std::to_string(row.most_frames);
  return fmt::format("{} to {}", row.least_frames, row.most_frames);
}

std::string row_marks(const OutlineRow& row, const Frame& frame) {
  if (row.folded > 1)
    return fmt::format("({} frames{})", row.folded, row.guessed ? ", guessed" : "");
  std::string marks;
  if (row.inlined) marks += ", inlined";
  if (row.guessed) marks += ", guessed";
  if (frame.kind == FrameKind::jit && row.last_line == 0) marks += ", jit";
  if (row.cycle == 1 && row.most_frames > 1) marks += ", recursive: " + depth_words(row) + " deep";
  return marks.empty() ? "" : "(" + marks.substr(2) + ")";
}

bool same_on_screen(OutlineRow a, const OutlineRow& b) {
  a.frame = b.frame;
  return a == b;
}

}  // namespace

std::vector<uint32_t> Outline::key() const {
  std::vector<uint32_t> key = {static_cast<uint32_t>(end)};
  for (const OutlineRow& row : rows) {
    key.push_back(static_cast<uint32_t>(row.label));
    if (row.cycle > 1) key.push_back(UINT32_MAX - row.cycle);
  }
  return key;
}

void Outline::cover(const Outline& other) {
  for (size_t i = 0; i < rows.size(); ++i) {
    cover_row(rows[i], other.rows[i]);
    rows[i].least_frames = std::min(rows[i].least_frames, other.rows[i].least_frames);
    rows[i].most_frames = std::max(rows[i].most_frames, other.rows[i].most_frames);
  }
}

Outline outline_of(const Profile& profile, const Labeller& labeller,
                   std::span<const FrameId> leaf_first, StackEnd end) {
  std::vector<OutlineRow> frames;
  std::vector<uint8_t> again(leaf_first.size());
  for (const FrameId id : leaf_first) {
    const Frame& frame = profile.frames[id];
    const size_t at = frames.size();
    frames.push_back(
        {id, labeller.label(id), frame.line, frame.line, frame.inlined, frame.guessed});
    // Such as [unknown] or [libz.so.1], which stand for any function.
    if (frame.function.starts_with('[') && frame.function.ends_with(']')) continue;
    for (size_t back = 1; back <= std::min(at, kLongestCycle); ++back) {
      // The C library's clock_gettime calls the vdso's, which is another function.
      const OutlineRow& inner = frames[at - back];
      if (inner.label != frames[at].label || profile.frames[inner.frame].module != frame.module)
        continue;
      again[at - back] = static_cast<uint8_t>(back);
      break;
    }
  }

  Outline outline{.end = end};
  std::vector<OutlineRow>& rows = outline.rows;
  for (size_t at = 0; at < frames.size();) {
    size_t size = recursion_size(std::span(again).subspan(at));
    // A function that is inlined once into one of its own name is an overload or a wrapper.
    if (size == 2 && frames[at].inlined) size = 1;
    const size_t first = rows.size();
    for (const OutlineRow& frame : std::span(frames).subspan(at, size)) {
      const auto known = std::find_if(rows.begin() + first, rows.end(),
                                      [&](const auto& row) { return row.label == frame.label; });
      if (known == rows.end()) {
        rows.push_back(frame);
      } else {
        cover_row(*known, frame);
      }
    }
    rows.back().cycle = rows.size() - first;
    rows.back().least_frames = rows.back().most_frames = size;
    at += size;
  }
  return outline;
}

std::vector<OutlineRow> OutlinePrinter::folded(std::span<const OutlineRow> rows) const {
  // A stack that is the runtime's alone has nothing else to tell.
  const auto frame_of = [&](const OutlineRow& row) -> const Frame& {
    return profile_.frames[row.frame];
  };
  const bool has_own =
      std::ranges::any_of(rows, [&](auto& row) { return !is_plumbing(profile_, frame_of(row)); });
  std::vector<bool> stays(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    const Frame& frame = frame_of(rows[i]);
    stays[i] = frame.kind == FrameKind::kernel || frame.is_of_signal() ||
               (has_own ? !is_plumbing(profile_, frame) : is_own_frame(profile_, frame));
    // A recursion shows whole.
    for (size_t back = 0; rows[i].most_frames > 1 && back < std::min<size_t>(rows[i].cycle, i + 1);
         ++back) {
      stays[i - back] = true;
    }
  }
  std::vector<OutlineRow> kept;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i == 0 || stays[i] || stays[i - 1]) {
      kept.push_back(rows[i]);
      continue;
    }
    OutlineRow& row = kept.back();
    if (row.folded++ == 1 || frame_of(rows[i]).kind != FrameKind::unnamed)
      row.outermost = rows[i].frame;
    row.guessed |= rows[i].guessed;
  }
  return kept;
}

void OutlinePrinter::print(const Outline& whole) {
  const Outline outline = folds_ ? Outline{folded(whole.rows), whole.end} : whole;
  std::span<const OutlineRow> rows = outline.rows;
  size_t shared = 0;
  if (outline.end == previous_.end) {
    shared = std::mismatch(rows.rbegin(), rows.rend(), previous_.rows.rbegin(),
                           previous_.rows.rend(), same_on_screen)
                 .first -
             rows.rbegin();
  }
  // The leaf always shows, and a recursion shows whole.
  shared = std::min(shared, std::max<size_t>(rows.size(), 1) - 1);
  for (size_t i = rows.size() - shared; i < rows.size(); ++i) {
    if (i + 1 - rows[i].cycle < rows.size() - shared) shared = rows.size() - i - 1;
  }
  if (shared < 2) shared = 0;
  rows = rows.first(rows.size() - shared);

  if (rows.size() > most_rows_) {
    const size_t outer = most_rows_ / 4;
    const size_t inner = most_rows_ - outer - 1;
    print_rows(rows.first(inner), kIndent);
    note(fmt::format("… {} more frames (--top 0 shows them)", rows.size() - inner - outer),
         kIndent);
    rows = rows.last(outer);
  }
  print_rows(rows, kIndent);
  if (shared > 0) note("… " + counted(shared, "frame") + " as above", kIndent);
  print_end(outline, kIndent);
  previous_ = outline;
}

void OutlinePrinter::print_rows(std::span<const OutlineRow> rows, size_t indent) {
  struct Cells {
    std::string name, place, marks;
  };
  const size_t room = page_.columns() - std::min(page_.columns(), indent);
  std::vector<Cells> table;
  size_t name_width = 0;
  size_t after_name = 0;
  for (const OutlineRow& row : rows) {
    const Frame& frame = profile_.frames[row.frame];
    Cells cells{printable(frame.function), printable(place_of(row)), row_marks(row, frame)};
    if (row.folded > 1) {
      cells.name +=
          (row.folded > 2 ? " < … < " : " < ") + printable(profile_.frames[row.outermost].function);
      cells.place.clear();
    }
    if (page_.columns() != 0)
      cells.place = shorten_name(cells.place, std::max<size_t>(room / 3, 8));
    const size_t after =
        display_width(cells.place) + 2 + (cells.marks.empty() ? 0 : cells.marks.size() + 2);
    if (page_.columns() != 0) {
      cells.name = shorten_name(cells.name, std::max(room - std::min(room, after), room / 3));
    }
    // One very long name does not push all the places out to the right.
    if (display_width(cells.name) <= 60 && row.folded == 1)
      name_width = std::max(name_width, display_width(cells.name));
    after_name = std::max(after_name, after);
    table.push_back(std::move(cells));
  }
  if (page_.columns() != 0) name_width = std::min(name_width, room - std::min(room, after_name));

  for (size_t i = 0; i < rows.size(); ++i) {
    const bool kernel = profile_.frames[rows[i].frame].kind == FrameKind::kernel;
    page_.line({{std::string(indent, ' ')},
                {padded(table[i].name, name_width) + "  ", kernel               ? Ink::cool
                                                           : rows[i].folded > 1 ? Ink::faint
                                                                                : Ink::plain},
                {table[i].place + (table[i].place.empty() ? "" : "  "), Ink::faint},
                {table[i].marks, Ink::faint}});
    if (rows[i].cycle > 1) {
      note(fmt::format("… the {} functions above are recursive: {} frames deep", rows[i].cycle,
                       depth_words(rows[i])),
           indent);
    }
  }
}

void OutlinePrinter::print_end(const Outline& outline, size_t indent) {
  const bool has_user_frame = std::ranges::any_of(outline.rows, [&](const OutlineRow& row) {
    return profile_.frames[row.frame].kind != FrameKind::kernel;
  });
  if (outline.end == StackEnd::root && !outline.rows.empty()) return;
  const std::string_view lead = has_user_frame         ? "cut"
                                : outline.rows.empty() ? "no stack"
                                                       : "no user stack";
  const StackEnd end = outline.end == StackEnd::root ? StackEnd::unknown : outline.end;
  page_.paragraph(
      {{std::string(indent, ' ')},
       {fmt::format("[{}: {}]", lead, describe(end)), is_complete(end) ? Ink::faint : Ink::hot}},
      indent);
}

std::string OutlinePrinter::place_of(const OutlineRow& row) const {
  const Frame& frame = profile_.frames[row.frame];
  if (frame.kind == FrameKind::kernel) return "[kernel]";
  if (!frame.file.empty()) {
    std::string place(file_words(frame.file));
    if (row.first_line != 0) place += fmt::format(":{}", row.first_line);
    if (row.first_line != 0 && row.last_line != row.first_line) {
      place += fmt::format("-{}", row.last_line);
    }
    return place;
  }
  if (frame.module == ModuleId::none || frame.kind == FrameKind::unnamed) return "";
  return std::string(base_name(profile_.modules[frame.module].path));
}

void OutlinePrinter::note(std::string text, size_t indent) {
  page_.paragraph({{std::string(indent, ' ')}, {std::move(text), Ink::faint}}, indent);
}

}  // namespace hotstack
