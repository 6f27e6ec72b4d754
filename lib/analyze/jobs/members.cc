#include "analyze/jobs/members.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "profile/ranks.h"

namespace hotstack {

std::string_view describe(IdKind kind) {
  return kind == IdKind::rank ? "rank" : kind == IdKind::pid ? "process" : "thread";
}

bool MemberId::operator<(const MemberId& other) const {
  return std::tie(kind, host, number) < std::tie(other.kind, other.host, other.number);
}

bool on_one_host(const Profile& profile) {
  return std::ranges::all_of(profile.processes, [&](const Process& process) {
    return process.host == profile.processes[0].host;
  });
}

std::vector<MemberId> process_ids(const Profile& profile) {
  const std::vector<std::optional<Rank>> ranks = ranks_of(profile);
  const bool one_host = on_one_host(profile);
  std::vector<MemberId> ids;
  ids.reserve(ranks.size());
  for (const Process& process : profile.processes) {
    const std::optional<Rank> rank = ranks[ids.size()];
    const std::string_view host = one_host ? std::string_view() : process.host;
    ids.push_back(rank ? MemberId{IdKind::rank, {}, *rank}
                       : MemberId{IdKind::pid, host, process.pid});
  }
  return ids;
}

std::string id_list(std::span<const MemberId> ids, size_t most) {
  std::string text;
  for (size_t first = 0, ranges = 0; first < ids.size(); ++ranges) {
    if (ranges > 0) text += ',';
    if (ranges == most) return text + "…";
    const std::string_view host = ids[first].host;
    size_t last = first;
    while (last + 1 < ids.size() && ids[last + 1].host == host &&
           ids[last + 1].number - 1 == ids[last].number) {
      ++last;
    }
    if (!host.empty() && (first == 0 || ids[first - 1].host != host)) text.append(host) += ':';
    text += std::to_string(ids[first].number);
    if (last > first) text += fmt::format("-{}", ids[last].number);
    first = last + 1;
  }
  return text;
}

std::string id_label(std::span<const MemberId> ids, size_t most) {
  return fmt::format("{}:[{}]", ids.size(), id_list(ids, most));
}

}  // namespace hotstack
