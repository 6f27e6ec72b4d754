#include "runtimes/julia/names.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>

#include "runtimes/julia/julia.h"

namespace hotstack::julia {
namespace {

constexpr std::string_view kMethodPrefixes[] = {"julia_", "japi1_", "japi3_"};
// Wrappers lead from one calling convention to another, and have no source. They keep their
// prefixes, but not their numbers, which differ from run to run.
constexpr std::string_view kWrapperPrefixes[] = {"jfptr_", "j_", "j1_", "jlcapi_", "jlplt_"};
constexpr std::string_view kBoxingWrapper = "tojlinvoke";

struct Escape {
  std::string_view word;
  char character;
};

constexpr Escape kEscapes[] = {
    {"NOT", '!'}, {"DQT", '"'}, {"YY", '#'},  {"REM", '%'},  {"AND", '&'}, {"SQT", '\''},
    {"LPR", '('}, {"RPR", ')'}, {"MUL", '*'}, {"SUM", '+'},  {"SUB", '-'}, {"DOT", '.'},
    {"DIV", '/'}, {"COL", ':'}, {"LT", '<'},  {"EQ", '='},   {"GT", '>'},  {"QQ", '?'},
    {"AT", '@'},  {"LBR", '['}, {"RBR", ']'}, {"RDV", '\\'}, {"POW", '^'}, {"TIC", '`'},
    {"LCR", '{'}, {"OR", '|'},  {"RCR", '}'}, {"TLD", '~'}};

// Replaces the word or the two hexadecimal digits at the end of `text` by their character.
bool fold_escape(std::string& text) {
  for (const Escape& escape : kEscapes) {
    if (!text.ends_with(escape.word)) continue;
    text.replace(text.size() - escape.word.size(), text.npos, 1, escape.character);
    return true;
  }
  if (text.size() < 2) return false;
  const char* end = text.data() + text.size();
  uint8_t code = 0;
  if (std::from_chars(end - 2, end, code, 16).ptr != end || code >= 0x80) return false;
  text.replace(text.size() - 2, 2, 1, static_cast<char>(code));
  return true;
}

// `push!` for `pushNOT.`: in an image, symbols spell out what a linker might not take.
std::string unescaped(std::string_view symbol) {
  std::string text;
  for (const char c : symbol) {
    if (c != '.' || !fold_escape(text)) text += c;
  }
  return text;
}

// `push!` for `push!_123`. The number may have a suffix, such as `u456` or `.1`.
std::optional<std::string_view> without_serial(std::string_view symbol) {
  for (size_t end = symbol.rfind('_'); end != symbol.npos && end > 0;
       end = symbol.rfind('_', end - 1)) {
    if (symbol.substr(end + 1, 1).find_first_of("0123456789") == 0) return symbol.substr(0, end);
  }
  return std::nullopt;
}

enum class Spelling : bool { plain, escaped };

void rename_frames(std::vector<Frame>& frames, Spelling spelling) {
  std::string& symbol = frames.back().function;
  if (symbol.starts_with(kBoxingWrapper)) symbol = kBoxingWrapper;
  const std::string prefix = symbol.substr(0, symbol.find('_') + 1);
  const bool wrapper = std::ranges::count(kWrapperPrefixes, prefix) > 0;
  if (!wrapper && std::ranges::count(kMethodPrefixes, prefix) == 0) return;
  const auto name = without_serial(std::string_view(symbol).substr(prefix.size()));
  if (!name) return;
  const std::string function =
      spelling == Spelling::escaped ? unescaped(*name) : std::string(*name);
  symbol = wrapper ? prefix + function : function;
  for (Frame& frame : frames) {
    if (wrapper && !frame.inlined) continue;
    // Julia ends the name of an inlined function with a semicolon.
    if (frame.inlined && frame.function.ends_with(';')) frame.function.pop_back();
    if (frame.file.starts_with("./")) frame.file.erase(0, 2);
    frame.kind = kJuliaFrame;
  }
}

}  // namespace

void rename_jit_frames(std::vector<Frame>& frames) {
  if (frames.empty()) return;
  for (Frame& frame : frames) frame.kind = FrameKind::jit;
  rename_frames(frames, Spelling::plain);
}

void rename_image_frames(std::vector<Frame>& frames) {
  if (!frames.empty()) rename_frames(frames, Spelling::escaped);
}

}  // namespace hotstack::julia
