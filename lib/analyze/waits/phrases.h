// Waits in the user's words.
#pragma once

#include <span>
#include <string>

#include "analyze/waits/graph.h"

namespace hotstack {

inline constexpr std::string_view kHiddenPeer =
    ", whose other end hotstack cannot see; as root on the host it may";

using Chain = std::span<const Waiter* const>;

// `10.0.0.2:5432`, `/run/db.sock`, or for lack of one the socket itself.
std::string far_address(const Channel& channel);

// `thread 4130 "payer" in settle (bank.cc:41)`. A process other than `home` is named as a whole:
// `rsync (pid 812) in main (main.c:9)`. `alike` are more threads that fare the same.
std::string waiter_words(const Waiter& waiter, const Suspect& home, const ThreadList& alike = {});

// `A waits for X, held by B, which waits for Y, served by C, which spins in f`, in about `room`
// bytes: the middle of a long chain is left out.
std::string chain_words(Chain chain, const ThreadList& alike = {}, size_t room = 380);

// The same, but only up to a guess that leads to nothing wrong.
std::string chain_or_place_words(Chain chain, const ThreadList& alike, size_t room);

// `A holds X and wants Y; B holds Y and wants X`, or for other waits as a chain that comes round.
std::string cycle_words(Chain cycle);

// Those that wait in one place for one thing, the most telling first.
std::vector<std::vector<const Waiter*>> group_alike(std::span<const Waiter* const> waiters);
ThreadList threads_of(std::span<const Waiter* const> waiters);

}  // namespace hotstack
