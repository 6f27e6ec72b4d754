#include "analyze/waits/phrases.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyze/stacks/own_frames.h"

namespace hotstack {
namespace {

std::string peer_words(pid_t pid, const std::string& name) {
  return fmt::format("{} (pid {})", name, pid);
}

// A thread that has no name of its own has its process's.
std::string own_thread_words(const Waiter& waiter) {
  const Process& process = waiter.suspect->process;
  std::string text = thread_words(waiter.profile(), {waiter.thread});
  const std::string name = fmt::format(" \"{}\"", process.name);
  const size_t at = text.find(name);
  if (waiter.thread->name != process.name || at == text.npos) return text;
  if (waiter.suspect->threads.size() == 1 && process.inner_pid == 0)
    return peer_words(process.pid, process.name);
  return (waiter.is_main() ? "main " : "") + text.erase(at, name.size());
}

// The stack must reach the program.
const Frame* innermost_own_frame(const Profile& profile, StackId stack) {
  const std::vector<FrameId> frames = profile.stacks.frames(stack);
  return &profile.frames[*std::ranges::find_if_not(
      frames, [&](FrameId id) { return is_plumbing(profile, profile.frames[id]); })];
}

std::string place_of_waiter(const Waiter& waiter) {
  // The text of its own finding names the place.
  if (waiter.trouble != nullptr) return "";
  const Profile& profile = waiter.profile();
  const Frame* frame = user_frame(profile, waiter.run->stack);
  // An address is good only for telling one thread's place from another's.
  const bool has_others = !waiter.suspect->followed && waiter.suspect->threads.size() > 1;
  if (frame == nullptr || (frame->kind == FrameKind::unnamed && !has_others)) return "";
  std::string text = " in " + frame_words(*frame);
  // A choice among channels that a library keeps to itself says nothing to the user.
  if (const Frame* inner = innermost_own_frame(profile, waiter.run->stack);
      waiter.edge.owed && waiter.wait->told != nullptr && waiter.wait->told->inferred &&
      waiter.wait->told->address == 0 && inner->role == FrameRole::library && inner != frame) {
    return " in " + inner->function + " under " + frame_words(*frame);
  }
  const std::vector<FrameId> interrupted = interrupted_frames(profile, waiter.run->stack);
  if (interrupted.empty()) {
    const Frame* caller = caller_of_wait(profile, waiter.run->stack, *frame);
    return caller == nullptr ? text : text + " under " + frame_words(*caller);
  }
  const std::vector<FrameId> frames = profile.stacks.frames(waiter.run->stack);
  const size_t inside = frames.size() - interrupted.size();  // with the signal's own frame
  const Frame* handler = inside > 1 ? &profile.frames[frames[inside - 2]] : frame;
  text +=
      handler->function == frame->function || is_plumbing(profile, *handler) ||
              handler->kind == FrameKind::unnamed
          ? ", a signal handler that has interrupted "
          : fmt::format(", under {}, a signal handler that has interrupted ", handler->function);
  const Frame* caller = user_frame(profile, interrupted);
  const Frame* entry = nullptr;
  for (const FrameId id : interrupted) {
    if (!is_system_frame(profile, profile.frames[id])) break;
    if (profile.frames[id].kind == FrameKind::native) entry = &profile.frames[id];
  }
  if (entry != nullptr) text += entry->function + (caller != nullptr ? " under " : "");
  if (caller != nullptr) text += frame_words(*caller);
  return text + (entry == nullptr && caller == nullptr ? "it," : ",");
}

// Its words may end in a comma of their own.
std::string before_which(std::string words) {
  if (words.ends_with(',')) words.pop_back();
  return words;
}

// What a thread that waits for no other does, after "which".
std::string doing_words(const Waiter& waiter, bool many) {
  const WaitEdge& edge = waiter.edge;
  const std::string_view waits = many ? "wait" : "waits";
  if (waiter.trouble != nullptr) return waiter.trouble->gist;
  if (waiter.run->state == ThreadState::running) return many ? "are running" : "is running";
  if (edge.thing == Awaiting::nothing) {
    if (waiter.wait->kind == WaitKind::timer) return many ? "sleep" : "sleeps";
    if (waiter.wait->what.empty()) return many ? "are asleep" : "is asleep";
    return fmt::format("{} {}", waits, waiter.wait->words());
  }
  std::string text = fmt::format("{} {}", waits, edge.what);
  if (!edge.unseen.empty()) {
    return text + edge.link + peer_words(edge.unseen[0].pid, edge.unseen[0].name);
  }
  return text + edge.remark;
}

// How a chain that has come round names the one that it has been through.
std::string again_words(const Waiter& waiter, const Waiter& last, const Suspect& home) {
  if (&waiter == &last) return "itself";
  if (waiter.suspect == last.suspect) return own_thread_words(waiter);
  const Process& process = waiter.suspect->process;
  return waiter.suspect == &home || waiter.suspect->followed ? peer_words(process.pid, process.name)
                                                             : process_words(process);
}

std::string last_words(Chain chain, bool many) {
  const Waiter& last = *chain.back();
  if (last.next == nullptr) return doing_words(last, many);
  const WaitEdge& edge = last.edge;
  if (last.next == &last && edge.thing == Awaiting::lock) {
    return fmt::format("waits {}, which it {}{} itself{}", edge.what,
                       edge.inferred ? "probably " : "",
                       edge.lock.starts_with(kInitializationOf) ? "runs" : "holds",
                       edge.held_for_reading ? " for reading" : "");
  }
  if (last.next == &last && edge.thing == Awaiting::channel) {
    return fmt::format("waits {}, whose other end it has open itself", edge.what);
  }
  return fmt::format("waits {}{}{}", edge.what, edge.link,
                     again_words(*last.next, last, *chain[0]->suspect));
}

}  // namespace

std::string far_address(const Channel& channel) {
  const SocketName name = channel.socket();
  const std::string_view address = name.protocol == "Unix" ? name.local : name.remote;
  return address.empty() ? fmt::format("a socket (fd {})", channel.fd) : std::string(address);
}

std::string waiter_words(const Waiter& waiter, const Suspect& home, const ThreadList& alike) {
  const Process& process = waiter.suspect->process;
  std::string text;
  if (waiter.suspect == &home && !home.followed) {
    text = alike.size() > 1 ? thread_words(waiter.profile(), alike) : own_thread_words(waiter);
  } else {
    text = peer_words(process.pid, process.name);
    if (!waiter.is_main()) text += fmt::format("'s thread {}", waiter.thread->tid);
  }
  if (!process.facts.title.empty() && waiter.is_main())
    text += fmt::format(" [{}]", process.facts.title);
  return text + place_of_waiter(waiter);
}

std::string chain_words(Chain chain, const ThreadList& alike, size_t room) {
  const Suspect& home = *chain[0]->suspect;
  const bool many = alike.size() > 1;
  const std::string head = waiter_words(*chain[0], home, alike) + " ";
  if (chain.size() == 1) return head + last_words(chain, many);

  std::vector<std::string> hops;
  for (size_t i = 0; i + 1 < chain.size(); ++i) {
    const WaitEdge& edge = chain[i]->edge;
    hops.push_back(fmt::format("{} {}{}{}, which ", i == 0 && many ? "wait" : "waits", edge.what,
                               edge.link, before_which(waiter_words(*chain[i + 1], home))));
  }
  const std::string tail = last_words(chain, false);
  for (size_t kept = hops.size();; --kept) {
    std::string text = head;
    if (kept < hops.size()) {
      text += fmt::format("{} {}, and so through {} more for {}, which ", many ? "wait" : "waits",
                          chain[0]->edge.what, hops.size() - kept - 1,
                          before_which(waiter_words(*chain[hops.size() - kept], home)));
    }
    for (const std::string& hop : std::span(hops).last(kept)) text += hop;
    // Leaving out one hop leaves out no waiter.
    if (kept + 1 == hops.size() && kept > 0) continue;
    if (text.size() + tail.size() <= room || kept == 0 || hops.size() == 1) return text + tail;
  }
}

std::string chain_or_place_words(Chain chain, const ThreadList& alike, size_t room) {
  // From the last that is known to matter on.
  auto guess = std::find_if(chain.rbegin(), chain.rend(), [](const Waiter* one) {
                 return one->edge.abnormal || one->trouble != nullptr || one->deadlocked ||
                        one->run->state == ThreadState::running;
               }).base();
  guess = std::find_if(guess, chain.end(), [](const Waiter* one) { return one->edge.inferred; });
  if (guess == chain.end() || (*guess)->next == *guess) return chain_words(chain, alike, room);
  Waiter last = **guess;
  last.edge = {};
  last.next = nullptr;
  std::vector<const Waiter*> known(chain.begin(), guess);
  known.push_back(&last);
  return chain_words(known, alike, room);
}

std::string cycle_words(Chain cycle) {
  constexpr size_t kMostTold = 3;
  const bool of_locks =
      std::ranges::all_of(cycle, [](auto* one) { return one->edge.thing == Awaiting::lock; });
  if (!of_locks || cycle.size() == 1) return chain_words(cycle);
  std::string text;
  for (size_t i = 0; i < std::min(cycle.size(), kMostTold); ++i) {
    const WaitEdge& held = cycle[(i + cycle.size() - 1) % cycle.size()]->edge;
    text +=
        fmt::format("{}{} {}holds {}{} and wants {}", i == 0 ? "" : "; ",
                    waiter_words(*cycle[i], *cycle[i]->suspect), held.inferred ? "probably " : "",
                    held.lock, held.held_for_reading ? " for reading" : "", cycle[i]->edge.lock);
  }
  if (cycle.size() > kMostTold)
    text += "; and so on round " + counted(cycle.size(), noun_of(*cycle[0]->thread));
  return text;
}

std::vector<std::vector<const Waiter*>> group_alike(std::span<const Waiter* const> waiters) {
  using Group = std::vector<const Waiter*>;
  std::map<std::tuple<const Suspect*, const Frame*, StackId, std::string_view, const Waiter*>,
           size_t>
      places;
  std::vector<Group> groups;
  for (const Waiter* waiter : waiters) {
    const Frame* frame = user_frame(waiter->profile(), waiter->run->stack);
    const std::string& what =
        waiter->edge.thing == Awaiting::nothing ? waiter->wait->what : waiter->edge.what;
    const auto [known, added] =
        places.try_emplace({waiter->suspect, frame,
                            frame == nullptr ? waiter->run->stack : StackId{}, what, waiter->next},
                           groups.size());
    if (added) groups.emplace_back();
    groups[known->second].push_back(waiter);
  }
  std::ranges::stable_sort(groups, std::greater(), [](const Group& group) {
    const Waiter& first = *group[0];
    return std::tuple(first.edge.abnormal, reaches_program(first.profile(), first.run->stack),
                      first.edge.thing != Awaiting::thread_end, group.size());
  });
  return groups;
}

ThreadList threads_of(std::span<const Waiter* const> waiters) {
  ThreadList threads;
  for (const Waiter* waiter : waiters) threads.push_back(waiter->thread);
  return threads;
}

}  // namespace hotstack
