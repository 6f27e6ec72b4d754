#pragma once

#include "profile/values.h"
#include "values/object.h"

namespace hotstack::values {

// Sets the `value` of `variable`, or else its `lack`. That shows a number, a text, the first items
// of a sequence or one level of a struct, also behind one pointer. It is short whatever the memory
// and the types hold.
void render(const Object& object, NamedValue& variable);

}  // namespace hotstack::values
