#pragma once

#include <cstddef>
#include <ostream>
#include <span>
#include <string_view>
#include <vector>

#include "profile/profile.h"
#include "profile/views/compare.h"
#include "profile/views/view.h"

namespace hotstack {

// What text for a person is laid out for.
struct Screen {
  size_t columns = 0;  // 0: no limit, as for a file
  bool colour = false;
};

struct Format {
  std::string_view name;
  std::vector<std::string_view> extensions;
  // Takes the whole profile, and applies the view itself.
  void (*write)(const Profile&, const View&, const Screen&, std::ostream&);
  // Null for a format that cannot show a difference.
  void (*write_diff)(const Comparison&, const View&, const Screen&, std::ostream&) = nullptr;
  bool gzipped = false;  // whatever the name of the file

  bool is_gzipped_in(std::string_view path) const { return gzipped || path.ends_with(".gz"); }
};

// The first is the default.
std::span<const Format> all_formats();
// As `format.write`, with the tasks among the threads if the view asks for them.
void write_profile(const Format& format, const Profile& profile, const View& view,
                   const Screen& screen, std::ostream& out);
const Format* format_named(std::string_view name);
// The format whose extension is the longest that ends `path`, with or without a last .gz.
const Format* format_of_file(std::string_view path);

}  // namespace hotstack
