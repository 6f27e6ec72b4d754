#pragma once

#include <sys/types.h>
#include <termios.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace hotstack {

// A key is the text that it types, or one of these.
namespace keys {
inline constexpr std::string_view kUp = "\x1b[A";
inline constexpr std::string_view kDown = "\x1b[B";
inline constexpr std::string_view kRight = "\x1b[C";
inline constexpr std::string_view kLeft = "\x1b[D";
inline constexpr std::string_view kHome = "\x1b[H";
inline constexpr std::string_view kEnd = "\x1b[F";
inline constexpr std::string_view kPageUp = "\x1b[5~";
inline constexpr std::string_view kPageDown = "\x1b[6~";
inline constexpr std::string_view kEscape = "\x1b";
inline constexpr std::string_view kEnter = "\n";
inline constexpr std::string_view kBackspace = "\x7f";
inline constexpr std::string_view kClearLine = "\x15";
}  // namespace keys

// The whole screen of the terminal on standard input and output, for as long as this object lives.
// It writes only sequences that every terminal emulator knows, so it needs no terminfo.
class Terminal {
 public:
  // Throws unless there is a terminal that can show a screen.
  static void require();

  Terminal();
  Terminal(const Terminal&) = delete;
  ~Terminal();

  static size_t rows();
  // Deals with Ctrl-Z, and returns whether the screen has to be drawn anew.
  bool disturbed();
  // The user asked to quit by a signal, or the terminal is gone.
  bool closed() const;
  // The keys that were pressed. It does not wait.
  std::vector<std::string> read_keys();
  static void draw(const std::vector<std::string>& lines);

 private:
  void enter() const;
  void leave() const;
  void start_guardian();

  termios saved_{};
  termios raw_{};
  pid_t guardian_ = -1;
  bool hung_up_ = false;
};

}  // namespace hotstack
