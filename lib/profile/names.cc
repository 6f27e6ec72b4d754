#include "profile/names.h"

#include <fmt/format.h>

namespace hotstack {

constexpr std::string_view kBeforeRemote = " to ";

SocketName SocketName::parse(std::string_view text) {
  const std::string_view protocol = text.substr(0, text.find(' '));
  if (protocol == text || (protocol != "TCP" && protocol != "UDP" && protocol != "Unix")) return {};
  text.remove_prefix(protocol.size() + 1);
  const size_t end = protocol == "Unix" ? text.npos : text.find(kBeforeRemote);
  return {protocol, text.substr(0, end),
          end == text.npos ? "" : text.substr(end + kBeforeRemote.size())};
}

std::string SocketName::text() const {
  return fmt::format("{} {}{}{}", protocol, local, remote.empty() ? "" : kBeforeRemote, remote);
}

bool is_engine_id(std::string_view id) {
  return id.size() == 64 && id.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string short_container_id(std::string_view id) {
  return std::string(is_engine_id(id) ? id.substr(0, 12) : id);
}

}  // namespace hotstack
