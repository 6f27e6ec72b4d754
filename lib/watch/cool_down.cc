#include "watch/cool_down.h"

#include <algorithm>

namespace hotstack {

bool CoolDown::admit(const std::string& key, Instant now) {
  if (key.empty()) return true;
  std::erase_if(quiet_,
                [&](const auto& entry) { return now >= entry.second.until + entry.second.length; });
  Quiet& quiet = quiet_[key];
  if (now < quiet.until) return false;
  quiet.length = std::max(first_, std::min<Nanos>(quiet.length * 2, std::chrono::hours(24)));
  quiet.until = now + quiet.length;
  return true;
}

}  // namespace hotstack
