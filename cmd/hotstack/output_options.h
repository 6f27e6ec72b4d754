#pragma once

#include <functional>
#include <string>
#include <vector>

#include "command.h"
#include "formats/format.h"
#include "os/output_file.h"

namespace hotstack {

// Tells standard error what weakens the profile, and if the view leaves nothing of it.
void print_warnings(const Profile& profile, const View& view);

// -f and -o: where a profile goes, and in which formats.
class Outputs {
 public:
  using Render = std::function<void(const Format&, const Screen&, std::ostream&)>;

  void declare(const Options& options);
  // Settles the formats and checks that every file can be written. Call it before any work.
  void open();

  // These need open().
  // Whether anything goes to standard output, the text that a terminal gets beside -o included.
  bool uses_stdout() const;
  // Whether the profile was asked for there: with no -o, or with `-o -`.
  bool profile_on_stdout() const;
  std::vector<const Format*> formats() const;

  // Prints the profile's warnings, then writes every output. If some fail, the others are still
  // written, each failure is reported, and the last is thrown.
  void write(const Profile& profile, const View& view) const;
  void write(const Render& render) const;
  // Shows the reader of a pipe its end, though hotstack goes on.
  void close();

 private:
  struct Output {
    const Format* format;
    OutputFile file;
    bool gzipped = false;
    bool on_stdout = false;
    bool asked_for = true;
  };

  const Format& format_for(const std::string& path) const;

  const Format* format_ = nullptr;
  std::vector<std::string> paths_;
  std::vector<Output> outputs_;
};

}  // namespace hotstack
