#include "formats/format.h"

#include "formats/folded.h"
#include "formats/json.h"
#include "formats/pmp.h"
#include "formats/pprof.h"
#include "formats/speedscope.h"
#include "formats/text.h"

namespace hotstack {

std::span<const Format> all_formats() {
  static const std::vector<Format> formats = {
      {"text", {".txt"}, write_text},
      {"folded", {".folded"}, write_folded},
      {"json", {".json", ".json.gz"}, write_json},
      {"pprof", {".pb.gz", ".pprof"}, write_pprof, true},
      {"speedscope", {".speedscope.json"}, write_speedscope},
      {"pmp", {}, write_pmp},
  };
  return formats;
}

const Format* format_named(std::string_view name) {
  for (const Format& format : all_formats()) {
    if (format.name == name) return &format;
  }
  return nullptr;
}

const Format* format_of_file(std::string_view path) {
  const Format* best = nullptr;
  size_t longest = 0;
  const std::string_view unpacked = path.substr(0, path.size() - (path.ends_with(".gz") ? 3 : 0));
  for (const Format& format : all_formats()) {
    for (const std::string_view extension : format.extensions) {
      if (extension.size() > longest &&
          (path.ends_with(extension) || unpacked.ends_with(extension))) {
        best = &format;
        longest = extension.size();
      }
    }
  }
  return best;
}

}  // namespace hotstack
