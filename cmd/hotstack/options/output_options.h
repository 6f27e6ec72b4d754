#pragma once

#include <functional>
#include <string>
#include <vector>

#include "command.h"
#include "formats/format.h"
#include "os/files/output_file.h"

namespace hotstack {

// Tells standard error what weakens the profile, and if the view leaves nothing of it.
void print_warnings(const Profile& profile, const View& view);

// -f and -o: where a profile goes, and in which formats.
class Outputs {
 public:
  using Render = std::function<void(const Format&, const Screen&, std::ostream&)>;

  void declare(const Options& options);
  // Refuses `option` unless some output is in a format that shows the values of variables.
  void need_values(std::string_view option) const;
  // Settles the formats and checks that every file can be written. Call it before any work.
  void open();

  // These need open().
  // Whether anything goes to standard output, the text that a terminal gets beside -o included.
  bool uses_stdout() const;
  // Whether the profile was asked for there: with no -o, or with `-o -`.
  bool profile_on_stdout() const;
  std::vector<const Format*> formats() const;
  // Calls one of the checks of precious_files.h for each file.
  template <class Subject>
  void check(void (*spare)(const OutputFile&, const Subject&), const Subject& subject) const {
    for (const Output& output : outputs_) spare(output.file, subject);
  }

  // Prints the profile's warnings, then writes every output. If some fail, the others are still
  // written, each failure is reported, and the last is thrown.
  // `before_waiting` is called when the files are written, if an output is left that may wait for
  // its reader.
  void write(const Profile& profile, const View& view,
             const std::function<void()>& before_waiting = {}, const std::string& hint = "") const;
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

  void write_each(const std::function<void(const Output&)>& write_one,
                  const std::function<void()>& before_waiting) const;
  static void render_to(const Output& output, const Render& render);
  const Format& format_for(const std::string& path) const;

  const Format* format_ = nullptr;
  std::vector<std::string> paths_;
  std::vector<Output> outputs_;
};

}  // namespace hotstack
