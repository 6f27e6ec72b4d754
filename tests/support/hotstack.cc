#include "support/hotstack.h"

#include <algorithm>

#include "os/error.h"
#include "os/parse.h"

namespace hotstack::test {

Arguments operator+(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

RunningTarget::RunningTarget(const std::string& name, const Arguments& arguments)
    : Child(Arguments{target_path(name)} + arguments), greeting_(await()) {}

void RunningTarget::await_state(std::string_view states, pid_t tid) const {
  const pid_t id = tid != 0 ? tid : pid();
  if (!eventually([&] { return states.find(state_letter(id)) != std::string_view::npos; })) {
    throw Error("the target's state is " + std::string(1, state_letter(id)) + ", not " +
                std::string(states));
  }
}

Outcome run_hotstack(const Arguments& arguments) { return run(Arguments{kHotstack} + arguments); }

Folded::Folded(std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = take_until(text, '\n');
    const size_t blank = line.rfind(' ');
    const auto samples = parse_integer<uint64_t>(line.substr(blank + 1));
    if (!samples || blank == 0) throw Error("not a folded stack: " + std::string(line));
    stacks[std::string(line.substr(0, blank))] += *samples;
  }
}

uint64_t Folded::total() const {
  uint64_t sum = 0;
  for (const auto& [stack, samples] : stacks) sum += samples;
  return sum;
}

uint64_t Folded::count(std::string_view frames) const {
  const std::string wanted = ";" + std::string(frames) + ";";
  uint64_t sum = 0;
  for (const auto& [stack, samples] : stacks) {
    if ((";" + stack + ";").find(wanted) != std::string::npos) sum += samples;
  }
  return sum;
}

double Folded::share(std::string_view frames) const {
  return static_cast<double>(count(frames)) / static_cast<double>(std::max<uint64_t>(total(), 1));
}

std::map<std::string, uint64_t> Folded::leaves() const {
  std::map<std::string, uint64_t> sums;
  for (const auto& [stack, samples] : stacks) sums[stack.substr(stack.rfind(';') + 1)] += samples;
  return sums;
}

std::ostream& operator<<(std::ostream& out, const Folded& folded) {
  constexpr size_t kEnds = 300;
  for (const auto& [stack, samples] : folded.stacks) {
    const bool whole = stack.size() <= 2 * kEnds;
    out << '\n'
        << (whole ? stack : stack.substr(0, kEnds) + "..." + stack.substr(stack.size() - kEnds))
        << ' ' << samples;
  }
  return out;
}

Folded folded_profile(const Arguments& arguments) {
  Arguments all = arguments;
  all.insert(std::ranges::find(all, "--"), {"-f", "folded"});
  const Outcome outcome = run_hotstack(all);
  if (outcome.status != 0) {
    throw Error("hotstack exited with " + std::to_string(outcome.status) + ": " + outcome.err);
  }
  return Folded(outcome.out);
}

}  // namespace hotstack::test
