#include "formats/read/folders.h"

#include <algorithm>
#include <filesystem>

namespace hotstack {
namespace {

namespace fs = std::filesystem;

void add_incidents(const fs::path& folder, int levels, std::vector<std::string>& incidents) {
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    // A hidden one is still being written. One that is closed to us is named, to say so.
    if (it->path().filename().string().starts_with('.')) continue;
    std::error_code closed;
    if (fs::exists(it->path() / kIncidentProfile, closed) || closed) {
      incidents.push_back(it->path());
    } else if (levels > 1) {
      add_incidents(it->path(), levels - 1, incidents);
    }
  }
}

}  // namespace

std::vector<std::string> expand_folders(const std::vector<std::string>& paths) {
  std::vector<std::string> expanded;
  for (const std::string& path : paths) {
    const size_t first = expanded.size();
    std::error_code error;
    // Two levels, for a folder with one for each job.
    if (path != "-" && !fs::exists(fs::path(path) / kIncidentProfile, error))
      add_incidents(path, 2, expanded);
    if (expanded.size() == first) expanded.push_back(path);
    std::sort(expanded.begin() + first, expanded.end());
  }
  return expanded;
}

}  // namespace hotstack
