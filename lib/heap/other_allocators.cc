#include <fmt/format.h>

#include "heap/files.h"
#include "os/parse.h"
#include "os/verbose.h"

namespace hotstack::heap {
namespace {

struct Allocator {
  std::string_view name;
  std::string_view library;  // how its file's name begins
  std::string_view symbol;   // by which it shows inside a program
  std::string_view advice;
};

constexpr std::string_view kOwnLeakCheck = "the sanitizer reports leaks and damage itself";
constexpr Allocator kAllocators[] = {
    {"jemalloc", "libjemalloc", "mallctl", "it has a profiler: MALLOC_CONF=prof:true"},
    {"jemalloc", "", "je_mallctl", "it has a profiler: MALLOC_CONF=prof:true"},
    {"jemalloc", "", "_rjem_mallctl", "it has a profiler: _RJEM_MALLOC_CONF=prof:true"},
    {"tcmalloc", "libtcmalloc", "tc_malloc", "it has a profiler: HEAPPROFILE=FILE"},
    {"tcmalloc", "", "TCMallocInternalMalloc", "it has a profiler, in MallocExtension"},
    {"mimalloc", "libmimalloc", "mi_malloc", "it has statistics: MIMALLOC_SHOW_STATS=1"},
    {"AddressSanitizer's allocator", "libasan", "__asan_init", kOwnLeakCheck},
    {"AddressSanitizer's allocator", "libclang_rt.asan", "", kOwnLeakCheck},
    {"HWAddressSanitizer's allocator", "libhwasan", "__hwasan_init", kOwnLeakCheck},
    {"ThreadSanitizer's allocator", "libtsan", "__tsan_init", "run a build without it"},
    {"MemorySanitizer's allocator", "", "__msan_init", "run a build without it"},
    {"LeakSanitizer's allocator", "liblsan", "__lsan_do_leak_check", kOwnLeakCheck},
    {"valgrind's allocator", "vgpreload_memcheck", "", "valgrind reports leaks and damage itself"},
    {"musl's malloc", "ld-musl", "__malloc_donate", "run a build for glibc"},
    {"musl's malloc", "libc.musl", "__init_ssp", "run a build for glibc"},
};
constexpr Allocator kGo{"Go's own heap", "", "", "it has a profiler: runtime/pprof"};

const Allocator* by_library(std::span<const Area> areas) {
  for (const Area& area : areas) {
    const std::string_view path = area.mapping.path;
    for (const Allocator& one : kAllocators) {
      if (!one.library.empty() && base_name(path).starts_with(one.library)) return &one;
      if (one.library == "ld-musl" && path.ends_with("-musl/libc.so")) return &one;
    }
  }
  return nullptr;
}

const Allocator* inside(const ElfFile& program, bool by_symbols) {
  if (program.section(".go.buildinfo") != nullptr || program.section(".gopclntab") != nullptr)
    return &kGo;
  // CPython has mimalloc inside it, beside the malloc that it uses.
  if (!by_symbols || find_symbol(program, "Py_Initialize")) return nullptr;
  for (const Allocator& one : kAllocators) {
    if (!one.symbol.empty() && find_symbol(program, one.symbol)) return &one;
  }
  return nullptr;
}

}  // namespace

std::string refuse_other_allocator(Subject& subject, Files& files, std::span<const Area> areas,
                                   std::optional<uint64_t> glibc_bytes) {
  // The C library itself takes a little from its malloc, whatever the program uses.
  const bool little = glibc_bytes.value_or(0) < 1 << 20;
  const std::string path = subject.access()->read_executable(subject.tid()).value_or("");
  const auto area =
      std::ranges::find(areas, path, [](const Area& one) { return one.mapping.path; });
  const ElfFile* program = area != areas.end() && !path.empty() ? files.file_of(*area) : nullptr;
  const Allocator* other = by_library(areas);
  if (other == nullptr && program != nullptr) other = inside(*program, little);
  verbose("another allocator: {}", other != nullptr ? other->name : "none is known");

  const std::string who = fmt::format("process {} \"{}\"", subject.access()->pid(), subject.name());
  if (other != nullptr && !little)
    return fmt::format("{} also uses {}, which is left out here", who, other->name);
  if (other != nullptr) {
    throw Error(fmt::format("{} uses {}, and hotstack reads only glibc's malloc; {}", who,
                            other->name, other->advice));
  }
  if (glibc_bytes) return "";
  if (program != nullptr && find_symbol(*program, "malloc") &&
      !find_symbol(*program, "_int_malloc")) {
    throw Error(fmt::format("{} has a malloc of its own, and hotstack reads only glibc's", who));
  }
  throw Error(fmt::format(
      "no heap of glibc's malloc is to be found in {}: it has never called that, is no 64-bit "
      "program, or {}",
      who, subject.live() ? "has the C library's data swapped out" : "its core lacks that memory"));
}

}  // namespace hotstack::heap
