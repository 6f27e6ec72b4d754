#include "top/screen.h"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <sstream>

#include "formats/gzip.h"
#include "formats/printable.h"
#include "formats/text/findings.h"
#include "formats/text/summary.h"
#include "formats/text/text.h"
#include "os/files/output_file.h"
#include "os/parse.h"
#include "profile/task_threads.h"
#include "top/terminal.h"

namespace hotstack {
namespace {

constexpr std::string_view kTopHelp = R"(Tab          Go between the functions and the threads
Up, Down     Move; also k, j, PgUp, PgDn, Home and End
Enter        Open the stacks of this function or thread
f            Open the findings in full, and the warnings
Esc          Go back, or clear the filter
s            Sort by the next column
/            Filter this table by a part of its text
c            Show running threads, waiting ones, or all
p, Space     Pause the screen; sampling goes on
w            Save this profile, in the format of the file's extension
q            Quit

Self, Total  Of the running samples, those in the function itself, and
             those in it or in anything that it calls
Wait         The same, of the waiting samples
CPU, Kernel  The share of one CPU that the thread used, and that it used
             in the kernel
)";

std::vector<std::string> split_lines(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) lines.emplace_back(take_until(text, '\n'));
  return lines;
}

template <class Print>
std::string page_of(const Screen& screen, const Print& print) {
  std::ostringstream out;
  TextPage page(screen, out);
  print(page);
  return out.str();
}

std::string one_line(const Screen& screen, const TextLine& line) {
  return split_lines(page_of(screen, [&](TextPage& page) { page.line(line); }))[0];
}

Pattern exactly(std::string_view text) {
  // A pattern has a limit of size, which the name of a template can pass.
  constexpr size_t kLongest = 4096;
  std::string expression = "^";
  for (const unsigned char byte : text.substr(0, kLongest))
    expression += fmt::format("\\x{:02x}", byte);
  return Pattern(text.size() > kLongest ? expression : expression + "\\z");
}

}  // namespace

TopScreen::TopScreen(View view) : view_(std::move(view)), on_threads_(view_.by_thread) {}

void TopScreen::show(Profile profile) {
  profile_ = std::move(profile);
  diagnosis_ = diagnose_for_reader(profile_, view_);
  refill();
}

void TopScreen::refill() {
  const Profile shown = apply_view(view_.tasks ? with_task_threads(profile_) : profile_, view_);
  functions_.fill(function_rows(shown, view_), printable(function_filter_));
  threads_.fill(thread_rows(profile_, shown), printable(thread_filter_));
}

void TopScreen::press(std::string_view key) {
  message_.clear();
  if (prompt_ != Prompt::none) return type(key);
  if (scroll(key)) return;
  const bool back = key == keys::kEscape || key == keys::kLeft || key == keys::kBackspace;
  if (key == "q") {
    quit_ = true;
  } else if (key == "p" || key == " ") {
    paused_ = !paused_;
  } else if (key == "w") {
    prompt_ = Prompt::save;
    const std::time_t now = std::time(nullptr);
    std::tm local{};
    localtime_r(&now, &local);
    file_name_ = fmt::format("hotstack-{:%Y%m%d-%H%M%S}.json", local);
  } else if (key == "c") {
    using enum StateFilter;
    view_.state = view_.state == all ? running : view_.state == running ? waiting : all;
    refill();
  } else if (key == "f") {
    open(Page::findings);
  } else if (key == "?" || key == "h") {
    open(Page::help);
  } else if (page_ != Page::tables) {
    if (back || key == keys::kEnter) page_ = Page::tables;
  } else if (key == "\t" || key == "t") {
    on_threads_ = !on_threads_;
  } else if (key == "s") {
    focused().next_order();
  } else if (key == "/") {
    prompt_ = Prompt::filter;
  } else if (key == keys::kEnter || key == keys::kRight) {
    open_stacks();
  } else if (key == keys::kEscape) {
    function_filter_ = thread_filter_ = "";
    refill();
  }
}

void TopScreen::type(std::string_view key) {
  const Prompt prompt = prompt_;
  std::string& text = prompt == Prompt::save ? file_name_
                      : on_threads_          ? thread_filter_
                                             : function_filter_;
  if (key == keys::kEnter || key == keys::kEscape) prompt_ = Prompt::none;
  if (key == keys::kEscape || key == keys::kClearLine) {
    text.clear();
  } else if (key == keys::kBackspace) {
    while (!text.empty() && (text.back() & 0xc0) == 0x80) text.pop_back();
    if (!text.empty()) text.pop_back();
  } else if (static_cast<unsigned char>(key[0]) >= ' ') {
    text += key;
  }
  if (prompt == Prompt::filter) refill();
  if (prompt == Prompt::save && key == keys::kEnter && !text.empty()) save();
}

bool TopScreen::scroll(std::string_view key) {
  constexpr ptrdiff_t kFar = 1 << 30;
  const std::pair<std::string_view, ptrdiff_t> steps[] = {
      {keys::kUp, -1},  {"k", -1}, {keys::kPageUp, -page_height_},  {keys::kHome, -kFar},
      {keys::kDown, 1}, {"j", 1},  {keys::kPageDown, page_height_}, {keys::kEnd, kFar}};
  for (const auto& [name, step] : steps) {
    if (name != key) continue;
    if (page_ == Page::tables) {
      focused().move(step);
    } else {
      first_line_ += step;
    }
    return true;
  }
  return false;
}

void TopScreen::open(Page page) {
  page_ = page;
  first_line_ = 0;
}

void TopScreen::open_stacks() {
  if (focused().selected() == nullptr) return;
  opened_ = *focused().selected();
  open(Page::stacks);
}

void TopScreen::save() {
  try {
    const Format* format = format_of_file(file_name_);
    if (format == nullptr)
      throw Error("cannot tell the format: end the name in .json, .html or .txt");
    if (access(file_name_.c_str(), F_OK) == 0)
      throw Error(file_name_ + " exists; choose another name");
    const Producer produce = [&](std::ostream& out) {
      write_profile(*format, profile_, view_, {}, out);
    };
    OutputFile(file_name_).write(format->is_gzipped_in(file_name_) ? gzipped(produce) : produce);
    message_ = "Saved " + file_name_;
  } catch (const Error& error) {
    message_ = std::string("Not saved: ") + error.what();
  }
}

std::string TopScreen::page_text(const Screen& screen) const {
  if (page_ == Page::help) {
    return page_of(screen, [](TextPage& page) {
      for (const std::string& line : split_lines(kTopHelp)) page.line({{line}});
    });
  }
  if (page_ == Page::findings) {
    return page_of(screen, [&](TextPage& page) {
      if (diagnosis_.findings.empty()) {
        print_verdict(diagnosis_.verdict, page);
        page.line({{"No findings."}});
      }
      const Labeller labeller(profile_, view_);
      OutlinePrinter printer(profile_, page, SIZE_MAX);
      for (const Finding& finding : diagnosis_.findings) {
        print_finding(finding, page);
        print_evidence(profile_, view_, labeller, finding, page, printer);
        page.gap();
      }
      for (const std::string& warning : profile_.warnings) {
        page.paragraph({{"Warning: ", Ink::hot}, {warning}}, 2);
      }
      print_cost(profile_, page);
    });
  }
  View view = view_;
  view.top = view_.top.value_or(0);
  // Through a reference: GCC 12 miscompiles the assignment of a braced list to a conditional.
  auto& patterns = on_threads_ ? view.threads : view.include;
  patterns = {exactly(opened_.key)};
  std::ostringstream out;
  out << one_line(screen, {{on_threads_ ? "Stacks of thread " : "Stacks through "},
                           {opened_.key, Ink::strong}})
      << "\n\n";
  // Patterns are alternatives, so the user's own must be applied first.
  const bool twice = !on_threads_ && !view_.include.empty();
  write_text_stacks(twice ? apply_view(profile_, view_) : profile_, view, screen, out);
  return out.str();
}

std::vector<std::string> TopScreen::table_lines(const Screen& screen, size_t rows) {
  const std::vector<Finding>& findings = diagnosis_.findings;
  size_t of_verdict = 0;
  std::vector<std::string> lines = split_lines(page_of(screen, [&](TextPage& page) {
    if (!profile_.threads.empty()) print_verdict(diagnosis_.verdict, page);
    of_verdict = page.lines_written();
    for (size_t i = 1; i < findings.size(); ++i) print_finding(findings[i], page);
    for (const std::string& warning : profile_.warnings)
      page.line({{"Warning: ", Ink::hot}, {warning}});
  }));
  // The tables give way to the verdict, and the rest gives way to the tables.
  const size_t most = std::clamp(of_verdict + 1, rows / 4, rows * 3 / 4);
  if (lines.size() > most) {
    lines.resize(most);
    if (lines.size() > 1) lines.back() = one_line(screen, {{"… f shows more", Ink::faint}});
  }
  if (!lines.empty()) lines.emplace_back();

  const size_t left = rows - lines.size();
  const bool both = left >= 8;
  const size_t for_threads =
      both          ? std::min(threads_.size() + 1, on_threads_ ? left * 2 / 3 : left / 3 + 1)
      : on_threads_ ? left
                    : 0;
  const size_t for_functions = left - for_threads - (both ? 1 : 0);
  page_height_ = std::max<ptrdiff_t>(on_threads_ ? for_threads : for_functions, 2) - 1;
  for (auto& line : functions_.lines(for_functions, screen.columns, !on_threads_))
    lines.push_back(std::move(line));
  lines.resize(rows - for_threads);
  for (auto& line : threads_.lines(for_threads, screen.columns, on_threads_))
    lines.push_back(std::move(line));
  return lines;
}

std::string TopScreen::title_line(const Screen& screen) const {
  TextLine title;
  if (paused_) title.push_back({"Paused  ", Ink::alarm});
  if (view_.state != StateFilter::all) {
    title.push_back(
        {view_.state == StateFilter::running ? "Only running  " : "Only waiting  ", Ink::hot});
  }
  for (const std::string* filter : {&function_filter_, &thread_filter_}) {
    if (!filter->empty()) title.push_back({"/" + *filter + "  ", Ink::hot});
  }
  const std::string subject = page_of({}, [&](TextPage& page) { print_subject(profile_, page); });
  title.push_back({profile_.threads.empty() ? "Sampling…" : split_lines(subject)[0], Ink::strong});
  return one_line(screen, title);
}

std::string TopScreen::key_line(const Screen& screen) const {
  if (prompt_ != Prompt::none) {
    const bool saving = prompt_ == Prompt::save;
    const std::string text = printable(saving        ? file_name_
                                       : on_threads_ ? thread_filter_
                                                     : function_filter_);
    const size_t room = screen.columns - std::min<size_t>(screen.columns, 10);
    return one_line(screen, {{saving ? "Save as: " : "Filter: ", Ink::strong},
                             {std::string(last_columns(text, room)) + "█"}});
  }
  if (!message_.empty()) return one_line(screen, {{message_, Ink::hot}});
  return one_line(
      screen, {{page_ == Page::tables
                    ? "q quit  ? help  Tab table  Enter stacks  s sort  / filter  p pause  w save"
                    : "q quit  Esc back  Up, Down scroll  p pause  w save",
                Ink::cool}});
}

std::vector<std::string> TopScreen::lines(const Screen& screen, size_t rows) {
  const size_t height = rows - std::min<size_t>(rows, 3);
  std::vector<std::string> body;
  if (page_ == Page::tables) {
    body = table_lines(screen, height);
  } else {
    body = split_lines(page_text(screen));
    page_height_ = static_cast<ptrdiff_t>(height);
    first_line_ = std::max<ptrdiff_t>(std::min(first_line_, std::ssize(body) - page_height_), 0);
    body.erase(body.begin(), body.begin() + first_line_);
  }
  body.insert(body.begin(), {title_line(screen), ""});
  body.resize(rows);
  if (rows > 1) body.back() = key_line(screen);
  return body;
}

}  // namespace hotstack
