#include "corefile/file_match.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <tuple>

#include "arch/address.h"
#include "elf/loaded_headers.h"

namespace hotstack {
namespace {

// Stripping leaves this as it is. A file of debug information has the build-id, but not this.
auto load_layout(std::string_view head) {
  std::vector<std::tuple<uint64_t, uint64_t, uint64_t>> layout;
  for (const Elf64_Phdr& segment : program_headers_in(head)) {
    if (segment.p_type != PT_LOAD) continue;
    layout.emplace_back(segment.p_offset, segment.p_vaddr, segment.p_filesz);
  }
  return layout;
}

// Why the file that begins with `head` is not the wanted one; empty if nothing shows that.
std::string find_difference(std::string_view wanted, std::string_view head, uint64_t size) {
  const auto layout = load_layout(head);
  if (layout.empty()) return "is not a program or a library";
  const std::string theirs = build_id_in(wanted);
  const std::string ours = build_id_in(head);
  if (!wanted.empty() && theirs != ours) {
    const auto words = [](const std::string& id) { return id.empty() ? "none" : id; };
    return fmt::format("no longer matches: its build-id is {}, and the core's is {}", words(ours),
                       words(theirs));
  }
  if (!theirs.empty() && layout != load_layout(wanted)) {
    return "has the right build-id but not the code, as a file of debug information does";
  }
  if (!wanted.empty() && theirs.empty() && !wanted.starts_with(head)) {
    return "no longer matches: it begins otherwise than the file in the core";
  }
  const bool cut = std::ranges::any_of(layout, [&](const auto& segment) {
    return std::get<2>(segment) > 0 && std::get<0>(segment) + std::get<2>(segment) > size;
  });
  return cut ? "is cut off" : "";
}

}  // namespace

FileMatch match_file(const WantedFile& wanted, Result<Fd> candidate, bool vouched) {
  if (!candidate) return {.remark = "cannot be opened: " + candidate.error().text()};
  struct stat info {};
  fstat(candidate->get(), &info);
  // Files of /proc have no size, and so are not read.
  std::string head = read_at(*candidate, 0, std::clamp<int64_t>(info.st_size, 0, kPageSize));
  std::string remark = find_difference(wanted.head, head, info.st_size);
  if (!remark.empty()) return {.remark = remark};

  if (wanted.head.empty()) {
    remark = "cannot be checked, since the core lacks its first page";
    if (!vouched) return {.remark = remark};
  } else if (build_id_in(head).empty()) {
    const Nanos changed = std::chrono::seconds(info.st_mtim.tv_sec) + Nanos(info.st_mtim.tv_nsec);
    if (!vouched && (wanted.deleted || changed > wanted.core_written)) {
      return {.remark = "has no build-id, and was written after the process loaded it"};
    }
    remark = "has no build-id, so only its first page could be checked";
  }
  return {std::move(*candidate), head, remark};
}

}  // namespace hotstack
