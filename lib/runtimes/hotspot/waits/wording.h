#pragma once

#include <string>

#include "runtimes/hotspot/jvm.h"

namespace hotstack::hotspot {

// `a Bank`, `an Account`.
std::string with_article(const std::string& name);
// The same by an object's class; `class Bank` for a Class, and `an object` if that is in doubt.
std::string words_for(Jvm& jvm, const Object& object);
inline std::string virtual_thread_words(uint64_t id) {
  return "virtual thread " + std::to_string(id);
}
// `thread "main"`, of a java.lang.Thread; empty if it has no name that can be read.
std::string thread_words(Jvm& jvm, const Object& thread, Evidence& evidence);

}  // namespace hotstack::hotspot
