#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analyze/analyze.h"
#include "formats/format.h"
#include "top/tables.h"

namespace hotstack {

// What `top` shows, and what its keys do. It knows nothing of the terminal or of the recorder.
class TopScreen {
 public:
  explicit TopScreen(View view);

  void show(Profile profile);
  bool paused() const { return paused_; }
  bool quit() const { return quit_; }

  void press(std::string_view key);
  // Exactly `rows` lines.
  std::vector<std::string> lines(const Screen& screen, size_t rows);

 private:
  enum class Page { tables, stacks, findings, help };
  enum class Prompt { none, filter, save };

  void refill();
  void type(std::string_view key);
  bool scroll(std::string_view key);
  void open(Page page);
  void open_stacks();
  void save();
  TopTable& focused() { return on_threads_ ? threads_ : functions_; }

  std::string page_text(const Screen& screen) const;
  std::vector<std::string> table_lines(const Screen& screen, size_t rows);
  std::string title_line(const Screen& screen) const;
  std::string key_line(const Screen& screen) const;

  View view_;
  Profile profile_;
  Diagnosis diagnosis_;
  TopTable functions_ = make_function_table();
  TopTable threads_ = make_thread_table();
  std::string function_filter_;
  std::string thread_filter_;
  bool on_threads_ = false;
  bool paused_ = false;
  bool quit_ = false;

  Page page_ = Page::tables;
  TopTable::Row opened_;
  ptrdiff_t first_line_ = 0;
  ptrdiff_t page_height_ = 1;

  Prompt prompt_ = Prompt::none;
  std::string file_name_;
  std::string message_;
};

}  // namespace hotstack
