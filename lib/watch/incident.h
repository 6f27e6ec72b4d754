#pragma once

#include <string>
#include <vector>

#include "profile/profile.h"
#include "watch/firing.h"

namespace hotstack {

struct Incident {
  std::vector<Firing> firings;  // the first one names it
  Profile profile;              // its last tick is the moment of the trigger
  std::string job;              // the command line, if we started it
  pid_t pid = 0;                // of the job's first process
};

struct IncidentFile {
  std::string name;
  std::string bytes;
};

// The threads that were there at the last tick, each with its last sample, as a dump would give.
Profile last_moment(const Profile& profile);

// `20260131-041500-node7-4121-rank2-stall`, in UTC.
std::string incident_name(const Incident& incident);
std::vector<IncidentFile> incident_files(const Incident& incident);
// A few lines for standard error. They may hold any bytes but a line end.
std::vector<std::string> incident_summary(const Incident& incident);

}  // namespace hotstack
