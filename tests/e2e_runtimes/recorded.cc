#include "e2e_runtimes/recorded.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>

#include "formats/read/read_profile.h"
#include "support/on_cpu.h"

namespace hotstack::test {
namespace {

Profile saved_profile(Arguments arguments) {
  const TempDir folder;
  const std::string path = folder / "profile.json";
  arguments.insert(std::ranges::find(arguments, "--"), {"-o", path});
  const Outcome outcome = run_hotstack(arguments);
  if (outcome.status != 0) {
    throw Error("hotstack exited with " + std::to_string(outcome.status) + ": " + outcome.err);
  }
  Input input = Input::open(path);
  return read_profile(input);
}

Arguments in_namespaces(const TempDir& folder, const std::filesystem::path& program) {
  const std::string script = R"(
      mount -t tmpfs none "$1" && mkdir "$1/prefix" && mount --bind "$2" "$1/prefix" &&
      program=$1/prefix/bin/$3 && shift 3 && exec "$program" "$@")";
  return Arguments{"unshare", "--pid", "--mount-proc", "--kill-child", "sh", "-c", script, "sh"} +
         Arguments{folder.path(), program.parent_path().parent_path(), program.filename()};
}

}  // namespace

std::string SeenStack::path() const {
  std::string text;
  for (const Frame& frame : frames) text.append(text.empty() ? "" : ";").append(frame.function);
  return text;
}

std::vector<std::string> SeenStack::lines(FrameKind kind) const {
  std::vector<std::string> lines;
  for (const Frame& frame : frames) {
    if (frame.kind == kind) lines.push_back(frame.function + ":" + std::to_string(frame.line));
  }
  return lines;
}

Recorded::Recorded(const Arguments& arguments) : profile(saved_profile(arguments)) {
  for (const Thread& thread : profile.threads) {
    for (const Run& run : thread.runs) {
      SeenStack stack{thread.name, thread.tid, run.count, profile.stacks.end(run.stack)};
      if (run.note != NoteId::none) stack.note = profile.notes[run.note];
      for (const FrameId id : profile.stacks.frames(run.stack)) {
        const Frame& frame = profile.frames[id];
        if (frame.kind != FrameKind::kernel) stack.frames.push_back(frame);
      }
      std::ranges::reverse(stack.frames);
      stacks.push_back(std::move(stack));
    }
  }
}

uint64_t Recorded::samples() const {
  uint64_t sum = 0;
  for (const SeenStack& stack : stacks) sum += stack.samples;
  return sum;
}

uint64_t Recorded::complete_samples() const {
  uint64_t sum = 0;
  for (const SeenStack& stack : stacks) sum += is_complete(stack.end) ? stack.samples : 0;
  return sum;
}

const SeenStack& Recorded::stack_with(const std::string& function) const {
  std::map<std::string, uint64_t> samples;
  const SeenStack* commonest = nullptr;
  uint64_t most = 0;
  std::string others;
  for (const SeenStack& stack : stacks) {
    if (std::ranges::count(stack.frames, function, &Frame::function) == 0) {
      others.append("\n").append(stack.path());
    } else if (const uint64_t sum = samples[stack.path()] += stack.samples; sum > most) {
      commonest = &stack;
      most = sum;
    }
  }
  if (commonest == nullptr) throw Error("no stack has " + function + ":" + others.substr(0, 10000));
  return *commonest;
}

std::vector<std::string> Recorded::warnings() const {
  std::vector<std::string> rest = profile.warnings;
  std::erase_if(rest, [](const std::string& text) { return text.starts_with(kNoSymbols); });
  return rest;
}

std::ostream& operator<<(std::ostream& out, const Recorded& recorded) {
  for (const std::string& warning : recorded.profile.warnings) out << "\nwarning: " << warning;
  Folded folded("");
  for (const SeenStack& stack : recorded.stacks) {
    folded.stacks[(is_complete(stack.end) ? "" : "[cut];") + stack.path()] += stack.samples;
  }
  return out << folded;
}

Recorded recorded_on_cpu(const Child& process, int ticks, const Arguments& options) {
  std::vector<Recorded> parts;
  sample_on_cpu(process, ticks, [&](const Arguments& part) { parts.emplace_back(part + options); });
  Recorded sum = std::move(parts.back());
  parts.pop_back();
  for (const Recorded& part : parts) {
    std::ranges::copy(part.stacks, std::back_inserter(sum.stacks));
    std::ranges::copy(part.profile.warnings, std::back_inserter(sum.profile.warnings));
  }
  return sum;
}

void record_until(const Child& process, int ticks, const Arguments& options,
                  const std::function<bool(const Recorded&)>& is_enough) {
  int next = ticks;
  EXPECT_TRUE(eventually([&] {
    const Recorded recorded(Arguments{process.id(), "-n", std::to_string(next)} + options);
    next = std::min(next * 2, ticks * 8);
    return is_enough(recorded) || testing::Test::HasFailure();
  })) << "the profiles never showed enough";
}

Contained::Contained(const std::string& program, const Arguments& arguments)
    : child_(in_namespaces(folder_, program) + arguments) {}

std::string Contained::id() const {
  std::string id;
  const std::string children = "/proc/" + child_.id() + "/task/" + child_.id() + "/children";
  if (!eventually([&] { return static_cast<bool>(std::ifstream(children) >> id); })) {
    throw Error("unshare started nothing");
  }
  return id;
}

}  // namespace hotstack::test
