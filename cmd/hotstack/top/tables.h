#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "profile/profile.h"
#include "profile/views/view.h"

namespace hotstack {

// A table of `top`, with a cursor that stays on its row while the rows change places.
class TopTable {
 public:
  struct Column {
    std::string title;
    bool figure = false;  // set right, and sorted from the largest down
  };
  struct Cell {
    std::string text;  // printable
    double value = 0;
  };
  struct Row {
    std::string key;  // a function's label, or a thread's id
    std::vector<Cell> cells;
  };

  // The last column takes the room that is left.
  explicit TopTable(std::vector<Column> columns);

  // Keeps the rows in whose text `filter` occurs, in any case.
  void fill(std::vector<Row> rows, const std::string& filter);
  void next_order();
  void move(ptrdiff_t rows);

  size_t size() const { return rows_.size(); }
  const Row* selected() const { return cursor_ < rows_.size() ? &rows_[cursor_] : nullptr; }
  // A heading and the rows around the cursor: at most `height` lines of at most `width` columns.
  std::vector<std::string> lines(size_t height, size_t width, bool focused);

 private:
  void sort();

  std::vector<Column> columns_;
  std::vector<size_t> orders_;  // the one in force is first
  std::vector<Row> rows_;
  size_t cursor_ = 0;
  size_t first_shown_ = 0;
  std::string followed_;  // the key of the row that the user chose; empty while at the top
};

TopTable make_function_table();
TopTable make_thread_table();
// `shown` is `whole` under `view`.
std::vector<TopTable::Row> function_rows(const Profile& shown, const View& view);
std::vector<TopTable::Row> thread_rows(const Profile& whole, const Profile& shown);

}  // namespace hotstack
