// Names that a profile keeps as text, and that mean something too. Each is made and read here
// alone.
#pragma once

#include <string>
#include <string_view>

namespace hotstack {

// `TCP 10.0.0.1:4000 to 10.0.0.2:5432`, `UDP 0.0.0.0:53`, `Unix /run/db.sock`.
struct SocketName {
  std::string_view protocol;  // empty for what is no socket, and for a socket pair
  std::string_view local;     // of a Unix socket, the path, at whichever end that is
  std::string_view remote;

  // The parts point into `text`.
  static SocketName parse(std::string_view text);
  std::string text() const;
};

// Whether it is the 64 hexadecimal digits that container engines use.
bool is_engine_id(std::string_view id);
// An engine's id as `docker ps` shows it; any other name whole.
std::string short_container_id(std::string_view id);

// Before the name of a static or a class, for the lock that its initializer holds.
inline constexpr std::string_view kInitializationOf = "the initialization of ";

}  // namespace hotstack
