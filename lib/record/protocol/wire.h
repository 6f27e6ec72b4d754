#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "record/protocol/messages.h"

namespace hotstack {

// Messages as bytes. Both ends are the same program, so the layout is the compiler's.
void append_message(const Message& message, std::string& bytes);

// Removes the first message from `bytes`, if it is there whole. Throws Error if it is damaged.
std::optional<Message> take_message(std::string_view& bytes);

}  // namespace hotstack
