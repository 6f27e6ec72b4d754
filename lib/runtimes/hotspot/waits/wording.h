#pragma once

#include <string>

#include "runtimes/hotspot/jvm.h"

namespace hotstack::hotspot {

// `a Bank`, `an Account`.
std::string with_article(const std::string& name);
// The same by an object's class; `class Bank` for a Class, and `an object` if that is in doubt.
std::string words_for(Jvm& jvm, const Object& object);

}  // namespace hotstack::hotspot
