#include "formats/read/folders.h"

#include <algorithm>
#include <filesystem>

namespace hotstack {

std::vector<std::string> expand_folders(const std::vector<std::string>& paths) {
  namespace fs = std::filesystem;
  std::vector<std::string> expanded;
  for (const std::string& path : paths) {
    const size_t first = expanded.size();
    std::error_code error;
    if (path != "-" && !fs::exists(fs::path(path) / kIncidentProfile, error)) {
      for (fs::directory_iterator it(path, error), end; !error && it != end; it.increment(error)) {
        // A hidden one is still being written. One that is closed to us is named, to say so.
        std::error_code closed;
        if (!it->path().filename().string().starts_with('.') &&
            (fs::exists(it->path() / kIncidentProfile, closed) || closed)) {
          expanded.push_back(it->path());
        }
      }
    }
    if (expanded.size() == first) expanded.push_back(path);
    std::sort(expanded.begin() + first, expanded.end());
  }
  return expanded;
}

}  // namespace hotstack
