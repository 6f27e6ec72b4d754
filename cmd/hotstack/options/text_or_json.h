#pragma once

#include <string>
#include <string_view>

#include "os/files/output_file.h"

namespace hotstack {

// The output of a command whose result is no profile. `format` is what -f gave, if anything.
class TextOrJson {
 public:
  // Throws for a `path` that bears the extension of another format.
  TextOrJson(std::string_view command, const std::string& format, const std::string& path);

  bool is_json() const { return json_; }
  void write(const OutputFile& file, const Producer& produce) const;

 private:
  bool json_;
  bool gzipped_;
};

}  // namespace hotstack
