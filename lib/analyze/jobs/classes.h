#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analyze/jobs/members.h"
#include "profile/views/view.h"

namespace hotstack {

class RestingPaths;

// Processes of one program whose threads stay in the same places, not looking below the first call
// into MPI, pthreads or a library named by --prune. To debug one is to debug them all.
struct ProcessClass {
  std::vector<uint32_t> processes;  // indexes in Profile::processes, by rising id
  uint32_t representative = 0;      // the first of them
  std::vector<MemberId> ids;        // rising and distinct, all ranks or all pids
  bool exited = false;              // all of them have, or none
  std::string place;                // of the representative's main thread, in words; any bytes
};

// Every process with a sample is in one class. Ranks come before other processes, and then the
// largest class first. Of the view only `lines` and `prune` count. The ids point into `profile`.
std::vector<ProcessClass> classify(const Profile& profile, const View& view = {});
std::vector<ProcessClass> classify(const RestingPaths& resting);

// The name of its file, by which processes count as peers.
std::string_view program_of(const Process& process);

}  // namespace hotstack
