#include "formats/read/read_many.h"

#include <algorithm>
#include <deque>
#include <future>

#include "formats/read/read_profile.h"
#include "os/tasks/scheduling.h"

namespace hotstack {
namespace {

constexpr size_t kFilesInBatch = 32;
// Merging is done by one thread, which more readers than this would only wait for.
constexpr size_t kMostReaders = 8;

std::vector<Profile> read_batch(std::span<const std::string> paths) {
  std::vector<Profile> profiles;
  profiles.reserve(paths.size());
  for (const std::string& path : paths) {
    Input input = Input::open(path);
    profiles.push_back(read_profile(input));
  }
  return profiles;
}

}  // namespace

void read_profiles(std::span<const std::string> paths,
                   const std::function<void(size_t, Profile)>& take) {
  // An error must not wait for a reader of standard input.
  const bool ahead = paths.size() > 2 * kFilesInBatch && std::ranges::count(paths, "-") == 0;
  const size_t batch_size = ahead ? kFilesInBatch : 1;
  const size_t most_batches = ahead ? std::min<size_t>(usable_cpus(), kMostReaders) + 1 : 1;
  const auto policy = ahead ? std::launch::async | std::launch::deferred : std::launch::deferred;
  std::deque<std::future<std::vector<Profile>>> batches;
  for (size_t index = 0; !paths.empty() || !batches.empty(); batches.pop_front()) {
    while (!paths.empty() && batches.size() < most_batches) {
      const auto batch = paths.first(std::min(paths.size(), batch_size));
      batches.push_back(std::async(policy, read_batch, batch));
      paths = paths.subspan(batch.size());
    }
    for (Profile& profile : batches.front().get()) take(index++, std::move(profile));
  }
}

}  // namespace hotstack
