#include "symbolize/demangle.h"

// Otherwise libiberty declares a basename that clashes with glibc's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <optional>

#include "os/tasks/cpu_limit.h"

namespace hotstack {
namespace {

// Back-references let a short symbol stand for a name of any length.
constexpr size_t kLongestName = 64 << 10;
// By default libiberty refuses C++ symbols over 1 KB, lest it overflow a small stack.
constexpr size_t kLongestSymbol = 8 << 10;

// A made-up symbol can keep libiberty busy for years without a byte of output. Real ones take
// microseconds, so a thread that has lost time to slow ones allows less, and at last gives up.
constexpr Nanos kLongestRun = std::chrono::milliseconds(250);
constexpr Nanos kSlowRun = std::chrono::milliseconds(2);
constexpr Nanos kLostBeforeHaste = std::chrono::milliseconds(500);
constexpr Nanos kMostTimeLost = std::chrono::seconds(2);

thread_local Nanos time_lost{};

struct DemanglerOutput {
  std::array<char, kLongestName> text;
  size_t size = 0;
  std::jmp_buf too_long;
};

// The only way to stop one is to jump out. They own no memory, except for a Rust name outside
// ASCII; should a jump ever land in malloc, the watch over the calling thread or helper sees it.
using Demangler = int (*)(const char*, int, demangle_callbackref, void*);

bool demangle_into(DemanglerOutput& output, Demangler demangler, const char* symbol, int options) {
  if (setjmp(output.too_long) != 0) return false;
  const auto append = [](const char* piece, size_t size, void* opaque) {
    auto& to = *static_cast<DemanglerOutput*>(opaque);
    if (size > kLongestName - to.size) std::longjmp(to.too_long, 1);
    std::copy_n(piece, size, to.text.begin() + to.size);
    to.size += size;
  };
  return demangler(symbol, options, append, &output) != 0;
}

std::optional<std::string> run_demangler(Demangler demangler, const std::string& symbol,
                                         int options = 0) {
  if (demangler_has_given_up()) return std::nullopt;
  DemanglerOutput output;
  bool done = false;
  const Nanos used = run_with_cpu_limit(time_lost < kLostBeforeHaste ? kLongestRun : kSlowRun, [&] {
    done = demangle_into(output, demangler, symbol.c_str(), options);
  });
  if (used >= kSlowRun) time_lost += used;
  if (!done) return std::nullopt;
  return std::string(output.text.data(), output.size);
}

// libiberty puts up to 64 bytes on the stack for each pair of a template and a reference to a
// template's parameter. Enough of them would reach past the guard page, into other memory.
bool fits_on_stack(std::string_view symbol) {
  constexpr size_t kMostPairs = 16 << 10;
  size_t references = 0;
  for (size_t at = 1; at < symbol.size(); ++at) {
    // A parameter has several spellings, but each begins with a capital.
    if (symbol[at] < 'A' || symbol[at] > 'Z') continue;
    if (symbol[at - 1] == 'R' || symbol[at - 1] == 'O') ++references;
  }
  return symbol.size() <= kLongestSymbol &&
         references * std::ranges::count(symbol, 'I') <= kMostPairs;
}

std::string without_abi_tags(std::string name) {
  for (size_t at = 0; (at = name.find("[abi:", at)) != name.npos;) {
    name.erase(at, std::min(name.find(']', at), name.size()) + 1 - at);
  }
  return name;
}

// libiberty leaves them on a thunk's function, and on one that holds a lambda or a local class.
std::string without_parameters(std::string name) {
  // After an operator's name, brackets need not be in pairs.
  const size_t end = std::min(name.find("operator"), name.size());
  std::string kept;
  size_t open = 0;
  int depth = 0;
  for (size_t at = 0; at < end; ++at) {
    const char c = name[at];
    if ((c == '(' || c == '<' || c == '{') && depth++ == 0) open = kept.size();
    kept += c;
    if ((c != ')' && c != '>' && c != '}') || --depth != 0 || c != ')') continue;
    if (kept.ends_with("(anonymous namespace)")) continue;
    kept.resize(open);
    if (name.compare(at + 1, 6, " const") == 0) at += 6;
  }
  return depth == 0 ? kept + name.substr(end) : name;
}

// gfortran writes __module_MOD_procedure, and __module.submodule_MOD_procedure.
std::optional<std::string> demangle_fortran(std::string_view symbol) {
  const size_t middle = symbol.find("_MOD_");
  if (!symbol.starts_with("__") || middle == symbol.npos || middle <= 2) return std::nullopt;
  const std::string_view module = symbol.substr(2, middle - 2);
  return std::string(module.substr(0, module.find('.'))) +
         "::" + std::string(symbol.substr(middle + 5));
}

// A demangler of C++ leaves one of Rust's legacy symbols with its escapes and its hash.
bool is_half_demangled_rust(std::string_view name) {
  constexpr size_t kHashDigits = 16;
  const size_t hash = name.rfind("::h");
  return hash != name.npos && name.size() == hash + 3 + kHashDigits &&
         name.find_first_not_of("0123456789abcdef", hash + 3) == name.npos;
}

std::string mangle_path(std::string_view path) {
  std::string symbol = "_ZN";
  for (size_t start = 0; start < path.size();) {
    const size_t end = std::min(path.find("::", start), path.size());
    symbol.append(std::to_string(end - start)).append(path, start, end - start);
    start = end + 2;
  }
  return symbol + 'E';
}

bool marks_clone(std::string_view word) {
  static constexpr auto kWords = std::to_array<std::string_view>(
      {"constprop", "isra", "part", "cold", "lto_priv", "localalias", "clone", "llvm", "__uniq",
       "__part", "specialized", "argelim", "argprom"});
  return std::ranges::find(kWords, word) != kWords.end() ||
         (!word.empty() && word.find_first_not_of("0123456789") == word.npos);
}

}  // namespace

bool demangler_has_given_up() { return time_lost >= kMostTimeLost; }

std::string_view without_clone_suffix(std::string_view symbol) {
  for (;;) {
    const size_t dot = symbol.rfind('.');
    if (dot == symbol.npos || dot == 0 || !marks_clone(symbol.substr(dot + 1))) return symbol;
    symbol = symbol.substr(0, dot);
  }
}

std::string demangle(std::string_view symbol) {
  symbol = without_clone_suffix(symbol);
  // The body of an OpenMP region runs as a function of its own, often on other threads.
  if (const size_t region = symbol.find("._omp_fn"); region != symbol.npos && region > 0) {
    return demangle(symbol.substr(0, region)) + "._omp_fn";
  }
  if (auto fortran = demangle_fortran(symbol)) return std::move(*fortran);
  std::string name(symbol);
  if (is_half_demangled_rust(name)) {
    if (auto rust = run_demangler(rust_demangle_callback, mangle_path(name))) return *rust;
  }
  if (!name.starts_with("_Z") && !name.starts_with("_R")) return name;
  // Rust's legacy symbols are valid C++ symbols too, so Rust comes first.
  if (auto rust = run_demangler(rust_demangle_callback, name)) return *rust;
  if (!fits_on_stack(name)) return name;
  auto cpp = run_demangler(cplus_demangle_v3_callback, name, DMGL_NO_RECURSE_LIMIT);
  return cpp ? without_parameters(without_abi_tags(std::move(*cpp))) : name;
}

std::string demangle_with_parameters(std::string_view symbol) {
  const std::string name(without_clone_suffix(symbol));
  if (!name.starts_with("_Z") || !fits_on_stack(name) ||
      run_demangler(rust_demangle_callback, name))
    return demangle(name);
  auto cpp = run_demangler(cplus_demangle_v3_callback, name,
                           DMGL_NO_RECURSE_LIMIT | DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP);
  return cpp ? without_abi_tags(std::move(*cpp)) : name;
}

bool looks_mangled(std::string_view name) {
  return name.starts_with("_Z") || name.starts_with("_R") || demangle_fortran(name) ||
         is_half_demangled_rust(name);
}

}  // namespace hotstack
