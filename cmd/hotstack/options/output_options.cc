#include "options/output_options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <sstream>

#include "console.h"
#include "formats/gzip.h"
#include "formats/text/findings.h"
#include "formats/titles.h"
#include "options/values.h"
#include "os/parse.h"
#include "precious_files.h"

namespace hotstack {
namespace {

bool names_stdout(std::string_view path) {
  return path == "-" || path == "/dev/stdout" || path == "/dev/fd/1" || path == "/proc/self/fd/1";
}

std::string known_extensions() {
  std::vector<std::string_view> extensions;
  for (const Format& format : all_formats()) {
    extensions.insert(extensions.end(), format.extensions.begin(), format.extensions.end());
  }
  return fmt::format("{}", fmt::join(extensions, ", "));
}

// An empty file or picture does not say why it is empty.
void warn_of_empty_view(const Profile& profile, const View& view) {
  const bool by_state = view.state != StateFilter::all;
  uint64_t stateless = 0;
  for (const Thread& thread : profile.threads) {
    for (const Run& run : thread.runs)
      stateless += run.state == ThreadState::unknown ? run.count : 0;
  }
  if (by_state && stateless > 0) {
    complain(
        fmt::format("warning: --state and --cpu leave out {}: text from other tools does not tell "
                    "running from waiting",
                    samples_in_words(stateless)));
  } else if (profile.samples() > 0 && !keeps_any_sample(profile, view)) {
    complain(
        by_state && !keeps_any_sample(profile, {.state = view.state})
            ? fmt::format("warning: no sample is left: no thread was {}",
                          view.state == StateFilter::running ? "running" : "waiting")
            : "warning: no sample is left by --state, --cpu, --thread, --include or --exclude");
  }
}

void repeat_verdict(const Profile& profile, const View& view) {
  const Verdict verdict = diagnose(profile, view).verdict;
  if (!has_verdict(profile, verdict)) return;
  std::ostringstream out;
  TextPage page(screen_of(STDOUT_FILENO), out);
  print_verdict(verdict, page);
  write_all(STDOUT_FILENO, "\n" + out.str());
}

}  // namespace

void print_warnings(const Profile& profile, const View& view) {
  complain_of_many("warning: ", profile.warnings);
  warn_of_empty_view(profile, view);
}

void Outputs::declare(const Options& options) {
  const Options group = options.group("Output");
  std::vector<std::string> names;
  for (const Format& format : all_formats()) names.emplace_back(format.name);
  group.choice("-f,--format", names, fmt::format("The format (default: {})", names[0]),
               [this](const std::string& name) { format_ = format_named(name); });
  group.values("-o,--output", "FILE",
               "Write to FILE, in the format of its extension; may be repeated",
               [this](const std::string& path) { paths_.push_back(not_empty(path)); });
}

const Format& Outputs::format_for(const std::string& path) const {
  if (format_ != nullptr) return *format_;
  if (const Format* format = format_of_file(path)) return *format;
  if (base_name(path).find('.') == std::string_view::npos) return all_formats().front();
  throw UsageError(fmt::format("cannot tell the format of {}: name it with -f, or use one of {}",
                               path, known_extensions()));
}

void Outputs::need_values(std::string_view option) const {
  std::string_view other;
  for (const std::string& path : paths_.empty() ? std::vector<std::string>{"-"} : paths_) {
    other = format_for(path).name;
    if (other == "text" || other == "json") return;
  }
  throw UsageError(
      fmt::format("{} shows no values, so {} needs text or JSON; add -o FILE.json, or "
                  "use -f text",
                  other, option));
}

void Outputs::close() {
  outputs_.clear();
  if (const auto nowhere = Fd::open("/dev/null", O_WRONLY)) dup2(nowhere->get(), STDOUT_FILENO);
}

void Outputs::open() {
  if (format_ != nullptr && paths_.size() > 1) {
    throw UsageError("-f cannot go with several -o: each file's extension picks its format");
  }
  if (paths_.empty()) paths_.emplace_back("-");
  // Mistakes of usage come before any file is touched.
  for (const std::string& path : paths_) {
    const Format& format = format_for(path);
    if (format.gzipped && names_stdout(path) && isatty(STDOUT_FILENO) != 0) {
      throw UsageError(fmt::format("{} is not text for a terminal; write it with -o FILE{}",
                                   format.name, format.extensions[0]));
    }
  }
  for (const std::string& path : paths_) {
    const Format& format = format_for(path);
    outputs_.push_back({&format, OutputFile(path), format.is_gzipped_in(path), names_stdout(path)});
  }
  if (!uses_stdout() && isatty(STDOUT_FILENO) != 0) {
    outputs_.push_back({.format = &all_formats().front(),
                        .file = OutputFile::standard_output(),
                        .on_stdout = true,
                        .asked_for = false});
  }
  // Files first: the reader of a pipe or a terminal may keep hotstack waiting.
  std::stable_partition(outputs_.begin(), outputs_.end(),
                        [](const Output& output) { return !output.file.may_wait(); });
}

bool Outputs::uses_stdout() const { return std::ranges::any_of(outputs_, &Output::on_stdout); }

bool Outputs::profile_on_stdout() const {
  return std::ranges::any_of(outputs_, [](const Output& o) { return o.on_stdout && o.asked_for; });
}

std::vector<const Format*> Outputs::formats() const {
  std::vector<const Format*> formats;
  formats.reserve(outputs_.size());
  for (const Output& output : outputs_) formats.push_back(output.format);
  return formats;
}

void Outputs::write(const Profile& profile, const View& view,
                    const std::function<void()>& before_waiting, const std::string& hint) const {
  // Nothing comes before the verdict, and on a terminal nothing after it.
  const bool reports = std::ranges::any_of(outputs_, [](const Output& output) {
    return output.on_stdout && output.format == &all_formats().front();
  });
  const auto remark = [&] {
    print_warnings(profile, view);
    if (!hint.empty()) complain(hint);
  };
  const Render render = [&](const Format& format, const Screen& screen, std::ostream& out) {
    write_profile(format, profile, view, screen, out);
  };
  if (!reports) remark();
  try {
    write_each(
        [&](const Output& output) {
          spare_code(output.file, profile);
          render_to(output, render);
        },
        before_waiting);
  } catch (const Error&) {
    if (reports) remark();
    throw;
  }
  if (!reports) return;
  remark();
  if (isatty(STDOUT_FILENO) != 0) repeat_verdict(profile, view);
}

void Outputs::write(const Render& render) const {
  write_each([&](const Output& output) { render_to(output, render); }, {});
}

void Outputs::render_to(const Output& output, const Render& render) {
  const Screen screen = output.on_stdout ? screen_of(STDOUT_FILENO) : Screen{};
  const Producer produce = [&](std::ostream& out) { render(*output.format, screen, out); };
  output.file.write(output.gzipped ? gzipped(produce) : produce);
}

void Outputs::write_each(const std::function<void(const Output&)>& write_one,
                         const std::function<void()>& before_waiting) const {
  std::optional<std::string> failure;
  const auto fail = [&](std::string text) {
    if (failure) complain(*failure);
    failure = std::move(text);
  };
  for (const Output& output : outputs_) {
    // The terminal has hung up since the start.
    if (!output.asked_for && isatty(STDOUT_FILENO) == 0) continue;
    if (output.file.may_wait() && before_waiting) before_waiting();
    try {
      write_one(output);
    } catch (const std::bad_alloc&) {
      fail(fmt::format("cannot write {}: {}", output.file.name(), Errno{ENOMEM}.text()));
    } catch (const std::exception& error) {
      fail(error.what());
    }
  }
  if (failure) throw Error(*failure);
}

}  // namespace hotstack
