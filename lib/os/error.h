#pragma once

#include <cerrno>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

namespace hotstack {

// A failure that ends the command with status 1. Its text says what was tried, on what, why it
// failed and what to do.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A mistake in the command line: status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

struct Errno {
  int code = errno;

  // If a limit of this process is the likely cause, it is named too.
  std::string text() const;
  // The kernel's two ways to say that a process or thread no longer exists.
  bool gone() const { return code == ESRCH || code == ENOENT; }
  bool refused() const { return code == EPERM || code == EACCES; }
};

// A value, or the errno of the system call that was to produce it.
template <class T>
class Result {
 public:
  Result(T value) : value_(std::move(value)) {}  // NOLINT(google-explicit-constructor)
  Result(Errno error) : error_(error) {}         // NOLINT(google-explicit-constructor)

  explicit operator bool() const { return value_.has_value(); }
  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }
  T value_or(T fallback) && { return std::move(value_).value_or(std::move(fallback)); }
  Errno error() const { return error_; }

 private:
  std::optional<T> value_;
  Errno error_{0};
};

}  // namespace hotstack
