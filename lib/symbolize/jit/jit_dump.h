#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "arch/byte_reader.h"
#include "os/fd.h"
#include "symbolize/jit/code_history.h"
#include "symbolize/jit/jit_source.h"

namespace hotstack {

// jit-PID.dump, perf's binary log of generated code, with times and source lines.
class JitDump : public JitSource {
 public:
  // `unflushed` gives what is still in the writer's buffer. That is the newest code, and so the
  // hottest, and it stays there for as long as nothing more is compiled.
  JitDump(std::string path, std::shared_ptr<const Fd> file,
          std::function<std::string()> unflushed = {});

  // A runtime announces its dump by mapping it.
  static bool is_dump_path(std::string_view path);

  void update() override;
  std::vector<Frame> name(Address address, const JitMoment& moment) override;

 private:
  struct Line {
    uint64_t offset;  // from the start of the code
    const std::string* file;
    uint32_t number;
  };
  struct Code {
    std::string name;
    std::vector<Line> lines;
  };

  using LinesAhead = std::map<uint64_t, std::string>;  // their records, by the start of their code

  bool read_header();
  void read_flushed(uint64_t size);
  void read_unflushed(uint64_t size);
  bool read_record(std::string_view bytes, LinesAhead& lines_ahead);
  void read_load(ByteReader& record, uint64_t time, LinesAhead& lines_ahead);
  void read_move(ByteReader& record, uint64_t time);
  std::vector<Line> read_lines(std::string_view record, const std::string& own_file);
  void give_up(const std::string& reason);

  std::string path_;
  std::shared_ptr<const Fd> file_;
  CodeHistory<Code> history_;  // since the record's time
  std::function<std::string()> unflushed_;
  std::string taken_unflushed_;  // the whole records that have been read of it
  LinesAhead flushed_lines_;
  LinesAhead unflushed_lines_;
  std::set<std::string, std::less<>> files_;
  uint64_t offset_ = 0;  // of the first record not yet read
  bool timed_ = true;
  // V8 and LLVM add the size of an ELF header to each line's address, as `perf inject` once needed.
  // The specification has no such offset, and only the lines themselves tell which writer it is.
  std::optional<uint64_t> line_shift_;
  bool given_up_ = false;
};

}  // namespace hotstack
