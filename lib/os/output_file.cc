#include "os/output_file.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <random>
#include <streambuf>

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

// A new file beside `destination`, removed again unless it is put in its place.
class Draft {
 public:
  explicit Draft(const std::filesystem::path& destination)
      : destination_(destination),
        path_(destination.parent_path() / fmt::format(".hotstack-{:08x}", std::random_device()())),
        file_(Fd::open(path_, O_WRONLY | O_CREAT | O_EXCL, 0666)) {}
  Draft(const Draft&) = delete;
  ~Draft() {
    if (file_) unlink(path_.c_str());
  }

  const Result<Fd>& file() const { return file_; }

  // The new file is no more widely readable than the one that it replaces.
  void inherit_access() const {
    struct stat old {};
    if (stat(destination_.c_str(), &old) != 0) return;
    std::ignore = fchown(file_->get(), old.st_uid, old.st_gid);
    fchmod(file_->get(), old.st_mode & 0777);
  }

  Errno put_in_place() const {
    // Some filesystems report a full disk only when the data is flushed.
    if (fdatasync(file_->get()) != 0 && errno != EINVAL) return Errno{};
    return rename(path_.c_str(), destination_.c_str()) == 0 ? Errno{0} : Errno{};
  }

 private:
  std::filesystem::path destination_;
  std::filesystem::path path_;
  Result<Fd> file_;
};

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
  if (const auto descriptor = named_descriptor(path)) {
    in_place_ = Fd(fcntl(*descriptor, F_DUPFD_CLOEXEC, 3));
    if (!in_place_) fail(Errno{});
    return;
  }
  struct stat info {};
  const bool exists = stat(path.c_str(), &info) == 0;
  if (!exists && errno != ENOENT) fail(Errno{});
  if (exists && !S_ISREG(info.st_mode)) {
    auto file = Fd::open(path, O_WRONLY | O_NOCTTY);
    if (!file) fail(file.error());
    in_place_ = std::move(*file);
    return;
  }
  if (exists && !may_access(path, W_OK)) fail(Errno{});
  std::error_code error;
  destination_ = std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  if (error) fail(Errno{error.value()});
  const Draft trial(destination_);
  if (trial.file()) return;
  const std::string folder = std::filesystem::path(destination_).parent_path();
  if (exists) name_ += " through a new file in " + folder;
  fail(trial.file().error());
}

OutputFile OutputFile::standard_output() { return OutputFile("-"); }

void OutputFile::write(const std::function<void(std::ostream&)>& produce) const {
  if (in_place_) {
    if (const Errno error = stream_to(in_place_.get(), produce); error.code != 0) fail(error);
    return;
  }
  const Draft draft(destination_);
  if (!draft.file()) fail(draft.file().error());
  draft.inherit_access();
  Errno error = stream_to(draft.file()->get(), produce);
  if (error.code == 0) error = draft.put_in_place();
  if (error.code != 0) fail(error);
}

void OutputFile::fail(Errno error) const {
  throw Error(fmt::format("cannot write {}: {}; {}", name_, error.text(), write_remedy(error)));
}

}  // namespace hotstack
