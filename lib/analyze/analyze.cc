#include "analyze/analyze.h"

namespace hotstack {

std::vector<Finding> analyze(const Profile& /*profile*/) { return {}; }

}  // namespace hotstack
