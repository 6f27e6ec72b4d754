// A core names the files of its code but does not hold them, and a path may name another build by
// now. What it does hold is the first page of each, by which the right file can be told.
#pragma once

#include <string>
#include <string_view>

#include "os/clock.h"
#include "os/fd.h"

namespace hotstack {

struct WantedFile {
  std::string head;  // its first page, from the core; empty if that is not there
  bool deleted = false;
  Nanos core_written{};
};

struct FileMatch {
  Fd file;  // open if it is to be used
  std::string head;
  // If it is not used, why: `no longer matches: …`. If it is, what doubt remains, or nothing.
  std::string remark;
};

// `vouched`: the user has named the file, which is enough where nothing speaks against it.
FileMatch match_file(const WantedFile& wanted, Result<Fd> candidate, bool vouched);

}  // namespace hotstack
