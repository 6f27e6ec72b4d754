#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hotstack {

// One of the kernel's tracepoints, and the layout of its records.
class Tracepoint {
 public:
  // `name` reads "raw_syscalls/sys_exit".
  explicit Tracepoint(const std::string& name);

  // Nothing if the kernel lacks it, or does not tell us.
  std::optional<uint64_t> id() const { return id_; }
  bool has_made(std::string_view record) const;
  // Empty if it has none of that name.
  std::string_view field(std::string_view record, std::string_view name) const;
  // Where a record says where its string is.
  std::optional<size_t> text_field() const;

 private:
  std::string format_;
  std::optional<uint64_t> id_;
};

const Tracepoint& end_of_call();

}  // namespace hotstack
