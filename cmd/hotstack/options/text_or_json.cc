#include "options/text_or_json.h"

#include <fmt/format.h>

#include "command.h"
#include "formats/format.h"
#include "formats/gzip.h"

namespace hotstack {

TextOrJson::TextOrJson(std::string_view command, const std::string& format, const std::string& path)
    : json_(format.empty() ? unpacked_name(path).ends_with(".json") : format == "json"),
      gzipped_(unpacked_name(path) != path) {
  const Format* named = format_of_file(path);
  if (!format.empty() || named == nullptr || named->name == "text" || named->name == "json") return;
  throw UsageError(fmt::format("{} writes text or json, not {}; name a .txt or .json file", command,
                               named->name));
}

void TextOrJson::write(const OutputFile& file, const Producer& produce) const {
  file.write(gzipped_ ? gzipped(produce) : produce);
}

}  // namespace hotstack
