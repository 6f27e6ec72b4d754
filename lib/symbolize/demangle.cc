#include "symbolize/demangle.h"

// Otherwise libiberty declares a basename that clashes with glibc's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <cstdlib>
#include <memory>

namespace hotstack {

std::string demangle(std::string_view symbol) {
  std::string name(symbol);
  const std::unique_ptr<char, void (*)(void*)> plain(cplus_demangle(name.c_str(), DMGL_AUTO),
                                                     std::free);
  return plain ? plain.get() : name;
}

}  // namespace hotstack
