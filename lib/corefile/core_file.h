#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "corefile/core_thread.h"
#include "elf/loaded_headers.h"
#include "os/fd.h"
#include "os/proc/proc_text.h"

namespace hotstack {

// A core file, as the kernel or gdb's gcore writes it. All of it is untrusted. It is read and not
// mapped, so it may shrink meanwhile.
class CoreFile {
 public:
  struct Segment {
    AddressRange range;
    bool readable = false;
    bool executable = false;
    uint64_t offset = 0;  // in the core
    uint64_t stored = 0;  // bytes from the start of the range, unless the core is cut off
  };
  struct Signal {
    int number = 0;
    int code = 0;
    uint64_t address = 0;  // of a fault
    pid_t sender = 0;
  };

  // Throws an Error with the cause and the remedy unless it holds at least one thread.
  explicit CoreFile(std::string path);

  Nanos written() const { return written_; }  // since 1970
  pid_t pid() const { return pid_; }
  pid_t parent() const { return parent_; }
  const std::string& name() const { return name_; }
  // The first is the one that got the signal.
  // To be called once, with a reader that knows the code too, before `threads`.
  void read_threads(const WordReader& read);
  const std::vector<CoreThread>& threads() const { return threads_; }
  // Nothing if the core was taken from a process that went on.
  std::optional<Signal> fatal_signal() const;
  // Both in address order, without overlaps. Of a mapping only the range, offset and path are
  // known.
  const std::vector<Segment>& segments() const { return segments_; }
  const std::vector<Mapping>& files() const { return files_; }
  Address entry() const { return entry_; }
  Address vdso() const { return vdso_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

  // The segment that holds `address`, or else the next above it. Null if there is none.
  const Segment* segment_from(Address address) const;
  const Segment* segment_at(Address address) const;
  // Copies what one segment stores from `address` on, and returns how much that was.
  size_t read(Address address, std::span<char> buffer) const;
  std::string bytes(Address address, size_t size) const;

 private:
  [[noreturn]] void fail(std::string_view problem) const;
  std::string file_bytes(uint64_t offset, uint64_t size) const;
  void open();
  std::vector<Elf64_Phdr> read_headers() const;
  void read_notes(const Elf64_Phdr& segment);
  void take(const ElfNote& note);
  void take_files(std::string_view content);
  void take_signal(std::string_view content);
  void damaged(std::string what);

  std::string path_;
  Fd file_;
  uint64_t size_ = 0;
  Nanos written_{};
  pid_t pid_ = 0;
  pid_t parent_ = 0;
  std::string name_;
  std::vector<elf_prstatus> statuses_;
  std::vector<CoreThread> threads_;
  std::optional<Signal> signal_;
  bool by_debugger_ = false;
  std::vector<Segment> segments_;
  std::vector<Mapping> files_;
  Address entry_;
  Address vdso_;
  std::string damage_;  // the first that was found
  std::vector<std::string> warnings_;
};

}  // namespace hotstack
