#include "watch/redact.h"

namespace hotstack {

std::string without_quotes_of(std::string_view command, std::string_view said) {
  constexpr size_t kShortestQuote = 5;
  std::string text;
  size_t hidden_to = 0;
  for (size_t at = 0; at < said.size(); ++at) {
    const std::string_view piece = said.substr(at, kShortestQuote);
    if (piece.size() == kShortestQuote && piece.find(' ') == std::string_view::npos &&
        command.find(piece) != std::string_view::npos) {
      if (!text.ends_with("…")) text += "…";
      hidden_to = at + kShortestQuote;
    }
    if (at >= hidden_to) text += said[at];
  }
  return text;
}

}  // namespace hotstack
