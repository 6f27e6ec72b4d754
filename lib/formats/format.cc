#include "formats/format.h"

#include "formats/diff.h"
#include "formats/export/folded.h"
#include "formats/export/pmp.h"
#include "formats/export/pprof.h"
#include "formats/export/speedscope.h"
#include "formats/graph/svg.h"
#include "formats/graph/tree.h"
#include "formats/gzip.h"
#include "formats/json/json.h"
#include "formats/text/text.h"
#include "formats/web/html.h"
#include "profile/task_threads.h"

namespace hotstack {

std::span<const Format> all_formats() {
  static const std::vector<Format> formats = {
      {"text", {".txt"}, write_text, write_text_diff},
      {"folded", {".folded"}, write_folded, write_folded_diff},
      {"svg", {".svg"}, write_svg, write_svg_diff},
      {"html", {".html"}, write_html, write_html_diff},
      {"json", {".json", ".json.gz"}, write_json},
      {"pprof", {".pb.gz", ".pprof"}, write_pprof, nullptr, true},
      {"speedscope", {".speedscope.json"}, write_speedscope},
      {"tree", {}, write_tree},
      {"dot", {".dot"}, write_dot},
      {"pmp", {}, write_pmp},
  };
  return formats;
}

void write_profile(const Format& format, const Profile& profile, const View& view,
                   const Screen& screen, std::ostream& out) {
  // These have the tasks in their own way.
  if (!view.tasks || format.write == write_text || format.write == write_json) {
    return format.write(profile, view, screen, out);
  }
  format.write(with_task_threads(profile), view, screen, out);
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
  const std::string_view unpacked = unpacked_name(path);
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
