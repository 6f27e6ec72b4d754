#include "os/files/output_file.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <streambuf>

#include "os/files/draft_file.h"
#include "os/parse.h"

namespace hotstack {
namespace {

// Keeps the first error, which a stream alone would lose.
class FdBuffer : public std::streambuf {
 public:
  explicit FdBuffer(int fd) : fd_(fd) { setp(buffer_.begin(), buffer_.end()); }
  Errno error() const { return error_; }

 private:
  int sync() override {
    if (error_.code == 0) error_ = write_all(fd_, {pbase(), pptr()});
    setp(buffer_.begin(), buffer_.end());
    return error_.code == 0 ? 0 : -1;
  }
  int_type overflow(int_type c) override {
    if (sync() != 0) return traits_type::eof();
    return c == traits_type::eof() ? 0 : sputc(traits_type::to_char_type(c));
  }

  int fd_;
  Errno error_{0};
  std::array<char, 65536> buffer_;
};

Errno stream_to(int fd, const std::function<void(std::ostream&)>& produce) {
  FdBuffer buffer(fd);
  std::ostream out(&buffer);
  produce(out);
  buffer.pubsync();
  return buffer.error();
}

// The file that opening `path` would write, even if a link leads to it and it is not there yet.
std::filesystem::path final_path(const std::string& path, std::error_code& error) {
  constexpr int kMostLinks = 40;
  std::filesystem::path place = std::filesystem::absolute(path, error);
  for (int links = 0; links < kMostLinks; ++links) {
    const std::filesystem::path next = std::filesystem::read_symlink(place, error);
    if (error) break;
    place = place.parent_path() / next;
  }
  return std::filesystem::weakly_canonical(place, error);
}

// /dev/stdout and its kin name a descriptor, whose offset and append mode must be kept.
std::optional<int> named_descriptor(std::string_view path) {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  if (!path.starts_with("/dev/fd/") && !path.starts_with("/proc/self/fd/")) return std::nullopt;
  return parse_integer<int>(base_name(path));
}

std::string_view write_remedy(Errno error) {
  switch (error.code) {
    case ENOSPC:
    case EDQUOT:
      return "free some space, or write elsewhere with -o";
    case EPIPE:
      return "its reader has closed it";
    case ENOENT:
      return "create the folder, or write elsewhere with -o";
    case EISDIR:
      return "give -o the name of a file";
    default:
      return "write elsewhere with -o";
  }
}

}  // namespace

OutputFile::OutputFile(const std::string& path) : name_(path == "-" ? "standard output" : path) {
  struct stat info {};
  if (const auto descriptor = named_descriptor(path)) {
    in_place_ = Fd(fcntl(*descriptor, F_DUPFD_CLOEXEC, 3));
    if (!in_place_ || fstat(in_place_.get(), &info) != 0) fail(Errno{});
    if (S_ISREG(info.st_mode)) existing_ = {info.st_dev, info.st_ino};
    return;
  }
  const bool exists = stat(path.c_str(), &info) == 0;
  if (!exists && errno != ENOENT) fail(Errno{});
  if (exists && !S_ISREG(info.st_mode)) {
    auto file = Fd::open(path, O_WRONLY | O_NOCTTY);
    if (!file) fail(file.error());
    in_place_ = std::move(*file);
    return;
  }
  if (exists && !may_access(path, W_OK)) fail(Errno{});
  if (exists) existing_ = {info.st_dev, info.st_ino};
  std::error_code error;
  destination_ = final_path(path, error);
  if (error) fail(Errno{error.value()});
  const DraftFile trial(destination_);
  if (trial.file()) return;
  const std::string folder = std::filesystem::path(destination_).parent_path();
  if (exists) name_ += " through a new file in " + folder;
  fail(trial.file().error());
}

OutputFile OutputFile::standard_output() { return OutputFile("-"); }

bool OutputFile::overwrites(const std::string& path) const {
  if (!existing_) return false;
  // A target's program may be on a filesystem that hangs, which this form does not ask.
  struct statx known {};
  if (statx(AT_FDCWD, path.c_str(), AT_STATX_DONT_SYNC, STATX_INO, &known) != 0) return false;
  return existing_ == Identity{makedev(known.stx_dev_major, known.stx_dev_minor), known.stx_ino};
}

bool OutputFile::replaces(const std::string& path) const {
  return replaces_file() && base_name(path) == base_name(destination_) && overwrites(path);
}

void OutputFile::write(const std::function<void(std::ostream&)>& produce) const {
  if (in_place_) {
    if (const Errno error = stream_to(in_place_.get(), produce); error.code != 0) fail(error);
    return;
  }
  const DraftFile draft(destination_);
  if (!draft.file()) fail(draft.file().error());
  Errno error = stream_to(draft.file()->get(), produce);
  if (error.code == 0) error = draft.put_in_place();
  if (error.code != 0) fail(error);
}

void OutputFile::fail(Errno error) const {
  throw Error(fmt::format("cannot write {}: {}; {}", name_, error.text(), write_remedy(error)));
}

}  // namespace hotstack
