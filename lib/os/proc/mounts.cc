#include "os/proc/mounts.h"

#include "os/parse.h"

namespace hotstack {
namespace {

// mountinfo writes blanks and backslashes as \ and three octal digits.
std::string unescape_octal(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const auto code = text[0] == '\\' && text.size() >= 4
                          ? parse_integer<unsigned char>(text.substr(1, 3), 8)
                          : std::nullopt;
    plain += code ? static_cast<char>(*code) : text[0];
    text.remove_prefix(code ? 4 : 1);
  }
  return plain;
}

}  // namespace

std::vector<Mount> parse_mounts(std::string_view mountinfo) {
  std::vector<Mount> mounts;
  while (!mountinfo.empty()) {
    // id parent device root folder options [tags...] - type source super-options
    std::string_view line = take_until(mountinfo, '\n');
    const size_t dash = line.find(" - ");
    if (dash == std::string_view::npos) continue;
    std::string_view tail = line.substr(dash + 3);
    Mount& mount = mounts.emplace_back();
    mount.id = parse_integer<int>(take_word(line)).value_or(-1);
    for (int skipped = 0; skipped < 2; ++skipped) take_word(line);
    mount.root = unescape_octal(take_word(line));
    mount.folder = unescape_octal(take_word(line));
    mount.type = take_word(tail);
    take_word(tail);
    mount.options = take_word(tail);
  }
  return mounts;
}

}  // namespace hotstack
