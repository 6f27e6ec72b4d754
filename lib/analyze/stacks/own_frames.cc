#include "analyze/stacks/own_frames.h"

#include <algorithm>
#include <cctype>

#include "analyze/words.h"
#include "os/parse.h"

namespace hotstack {
namespace {

// The higher, the more the frame is the owner's.
int ownership_of(const Profile& profile, const Frame& frame) {
  if (is_plumbing(profile, frame)) return 0;
  if (frame.kind == FrameKind::unnamed || frame.function.starts_with('[')) return 1;
  if (frame.role != FrameRole::program) return frame.role == FrameRole::package ? 3 : 2;
  if (frame.module == ModuleId::none) return 4;
  const std::string& path = profile.modules[frame.module].path;
  const bool installed = path.starts_with("/usr/lib") || path.starts_with("/lib");
  return installed && path.find(".so") != std::string::npos ? 3 : 4;
}

// A script is more its user's than native code that it calls, unless that has its lines.
bool outranks(const Profile& profile, const Frame& caller, const Frame& callee) {
  const int theirs = ownership_of(profile, callee);
  const int ours = ownership_of(profile, caller);
  return ours > theirs ||
         (ours == theirs && caller.role == FrameRole::program && ours > 1 &&
          is_language(caller.kind) && !is_language(callee.kind) && callee.line == 0);
}

// Takes the first word off a name. A word ends before a capital, or before what is no letter.
std::string_view take_word_of_name(std::string_view& name) {
  const auto is_small = [](char c) { return c >= 'a' && c <= 'z'; };
  const auto is_letter = [&](char c) { return is_small(c) || (c >= 'A' && c <= 'Z'); };
  const auto start = std::ranges::find_if(name, is_letter);
  const auto end = start == name.end() ? start : std::find_if_not(start + 1, name.end(), is_small);
  name = {end, name.end()};
  return {start, end};
}

// `words` are in lower case, between blanks.
bool is_word_of(std::string_view word, std::string_view words) {
  const char initial = static_cast<char>(word[0] | 0x20);
  for (size_t at = 0; (at = words.find(initial, at)) != words.npos; ++at) {
    const size_t end = at + word.size();
    if ((at == 0 || words[at - 1] == ' ') && words.substr(at + 1).starts_with(word.substr(1)) &&
        (end == words.size() || words[end] == ' ')) {
      return true;
    }
  }
  return false;
}

// As `WaitLatchOrSocket` or `do_sleep`, which all of a program's waits go through.
bool only_waits(std::string_view function) {
  constexpr std::string_view kWaits = "wait timedwait sleep poll";
  constexpr std::string_view kMeans =
      "block cond condition do event events for impl internal latch on or proc safe set socket "
      "timed timeout variable";
  for (std::string_view rest = function, word; !(word = take_word_of_name(rest)).empty();) {
    if (!is_word_of(word, kWaits) && !is_word_of(word, kMeans)) return false;
  }
  return has_word(function, kWaits);
}

}  // namespace

bool is_system_frame(const Profile& profile, const Frame& frame) {
  constexpr std::string_view kLibraries[] = {"libc.",       "libc-",       "libpthread", "ld-",
                                             "libstdc++",   "libc++",      "libgcc_s",   "[vdso]",
                                             "libjemalloc", "libtcmalloc", "libmimalloc"};
  // By name as well, for static programs and for what headers inline.
  constexpr std::string_view kPrefixes[] = {"__",   "pthread_", "std::",   "<std::",  "futex_",
                                            "lll_", "core::",   "<core::", "alloc::", "<alloc::"};
  constexpr std::string_view kRustFolders[] = {"library/core/src/", "library/std/src/",
                                               "library/alloc/src/"};
  if (is_language(frame.kind)) return false;
  const std::string_view module =
      frame.module == ModuleId::none ? "" : base_name(profile.modules[frame.module].path);
  // A program may have a namespace `core` of its own.
  const bool is_rust = frame.file.empty() || frame.file.ends_with(".rs");
  const auto begins = [&](std::string_view prefix) {
    return frame.function.starts_with(prefix) &&
           (is_rust || !prefix.ends_with("::") || prefix == "std::");
  };
  // `<u64 as core::iter::Sum>::sum` may as well be a program's.
  const auto is_in = [&](std::string_view folder) {
    return frame.file.find(folder) != module.npos;
  };
  return frame.kind == FrameKind::kernel || (is_rust && std::ranges::any_of(kRustFolders, is_in)) ||
         std::ranges::any_of(kLibraries, [&](auto name) { return module.starts_with(name); }) ||
         std::ranges::any_of(kPrefixes, begins);
}

bool is_own_frame(const Profile& profile, const Frame& frame) {
  return !is_system_frame(profile, frame) && frame.function != "_start";
}

bool is_plumbing(const Profile& profile, const Frame& frame) {
  return is_of_runtime(frame.role) || !is_own_frame(profile, frame);
}

bool is_collecting(const Profile& profile, StackId stack) {
  return std::ranges::any_of(profile.stacks.frames(stack), [&](FrameId id) {
    return profile.frames[id].role == FrameRole::collector;
  });
}

bool reaches_program(const Profile& profile, StackId stack) {
  return user_frame(profile, stack) != nullptr;
}

const Frame* user_frame(const Profile& profile, std::span<const FrameId> innermost_first) {
  const Frame* best = nullptr;
  for (const FrameId id : innermost_first) {
    const Frame& frame = profile.frames[id];
    if (best == nullptr ? is_plumbing(profile, frame) : !outranks(profile, frame, *best)) continue;
    best = &frame;
    // No caller outranks that.
    if (frame.line != 0 && ownership_of(profile, frame) == 4) break;
  }
  return best;
}

const Frame* user_frame(const Profile& profile, StackId stack) {
  return user_frame(profile, profile.stacks.frames(stack));
}

const Frame* telling_caller(const Profile& profile, StackId stack, const Frame& frame) {
  // Of a recursion, only the callers of the outermost call are sure to stay.
  std::vector<FrameId> callers;
  for (const FrameId id : profile.stacks.frames(stack)) {
    if (profile.frames[id].function == frame.function) {
      callers = {id};
    } else if (!callers.empty()) {
      callers.push_back(id);
    }
  }
  // As `<anonymous>` and `<lambda>`.
  const auto is_nameless = [](const Frame& one) {
    return is_language(one.kind) && one.function.starts_with('<');
  };
  const auto named = std::ranges::find_if(callers, [&](FrameId id) {
    const Frame& one = profile.frames[id];
    return one.kind == frame.kind && one.role == FrameRole::program && !is_nameless(one);
  });
  if (is_nameless(frame) && named != callers.end()) return &profile.frames[*named];
  const Frame* best = user_frame(profile, callers);
  const bool tells_more =
      best != nullptr && ownership_of(profile, *best) > 1 && outranks(profile, *best, frame);
  return tells_more ? best : nullptr;
}

const Frame* library_entry(const Profile& profile, StackId stack) {
  const Frame* entry = nullptr;
  for (const FrameId id : profile.stacks.frames(stack)) {
    const Frame& frame = profile.frames[id];
    if (!is_system_frame(profile, frame) || frame.is_of_signal()) break;
    if (frame.kind == FrameKind::native) entry = &frame;
  }
  return entry;
}

std::vector<FrameId> interrupted_frames(const Profile& profile, StackId stack) {
  std::vector<FrameId> frames = profile.stacks.frames(stack);
  const auto signal =
      std::ranges::find_if(frames, [&](FrameId id) { return profile.frames[id].is_of_signal(); });
  frames.erase(frames.begin(), signal == frames.end() ? signal : signal + 1);
  return frames;
}

std::string own_place(const Profile& profile, StackId stack) {
  const Frame* in_runtime = nullptr;
  for (const FrameId id : profile.stacks.frames(stack)) {
    const Frame& frame = profile.frames[id];
    if (!is_own_frame(profile, frame)) continue;
    if (!is_of_runtime(frame.role)) return " in " + frame_words(frame);
    if (in_runtime == nullptr) in_runtime = &frame;
  }
  return in_runtime == nullptr ? "" : " in " + frame_words(*in_runtime);
}

std::string user_place(const Profile& profile, StackId stack) {
  const Frame* frame = user_frame(profile, stack);
  return frame == nullptr ? "" : " in " + frame_words(*frame);
}

const Frame* caller_of_wait(const Profile& profile, StackId stack, const Frame& frame) {
  if (!only_waits(frame.function)) return nullptr;
  const std::vector<FrameId> frames = profile.stacks.frames(stack);
  auto at = std::ranges::find(frames, &frame, [&](FrameId id) { return &profile.frames[id]; });
  for (; at != frames.end(); ++at) {
    const Frame& caller = profile.frames[*at];
    if (ownership_of(profile, caller) >= ownership_of(profile, frame) &&
        !only_waits(caller.function)) {
      return &caller;
    }
  }
  return nullptr;
}

bool has_word(std::string_view name, std::string_view words) {
  for (std::string_view word; !(word = take_word_of_name(name)).empty();) {
    if (is_word_of(word, words)) return true;
  }
  return false;
}

std::string plain_name(std::string_view function) {
  std::string plain;
  // Rust puts a method's type in brackets.
  if (function.starts_with('<')) function.remove_prefix(1);
  size_t depth = 0;
  for (const char c : function) {
    if (c == '<') ++depth;
    if (depth == 0 && c != '>') plain += c;
    if (c == '>' && depth > 0) --depth;
  }
  return plain;
}

}  // namespace hotstack
