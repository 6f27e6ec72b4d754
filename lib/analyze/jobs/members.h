// The ids by which merged trees and classes list processes and threads.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "profile/profile.h"

namespace hotstack {

enum class IdKind : uint8_t { rank, pid, tid };

// `rank`, `process` or `thread`.
std::string_view describe(IdKind kind);

struct MemberId {
  IdKind kind = IdKind::pid;
  std::string_view host;  // in the profile; only for pids, and only if they are of several hosts
  int32_t number = 0;

  bool operator==(const MemberId&) const = default;
  bool operator<(const MemberId& other) const;
};

bool on_one_host(const Profile& profile);

// For each of `profile.processes`: its rank if it has one, else its pid.
std::vector<MemberId> process_ids(const Profile& profile);

// `0-8,10`, or `a:7-8,b:7`, for rising and distinct `ids`. Beyond `most` ranges it ends in `…`.
std::string id_list(std::span<const MemberId> ids, size_t most = SIZE_MAX);
// `10:[0-8,10]`.
std::string id_label(std::span<const MemberId> ids, size_t most = SIZE_MAX);

}  // namespace hotstack
