#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "formats/text/page.h"
#include "profile/views/fold.h"

namespace hotstack {

// A function in an outline. It stands for one or more frames of one or more stacks.
struct OutlineRow {
  FrameId frame{};  // the first of them
  LabelId label{};
  uint32_t first_line = 0;
  uint32_t last_line = 0;
  bool inlined = false;  // all of them
  bool guessed = false;  // any of them
  // On the last row of a recursion, how many rows that has and how many frames they stand for.
  // Elsewhere 1, 1 and 1.
  uint32_t cycle = 1;
  uint32_t least_frames = 1;
  uint32_t most_frames = 1;
  // Of a row that stands for several of plumbing: how many, and the one that the program knows.
  uint32_t folded = 1;
  FrameId outermost{};

  bool operator==(const OutlineRow&) const = default;
};

// A stack, leaf first, in which the functions of a recursion appear once.
struct Outline {
  std::vector<OutlineRow> rows;
  StackEnd end = StackEnd::root;

  // Equal for stacks that differ only in their lines or in the depth of a recursion.
  std::vector<uint32_t> key() const;
  // Widens the lines and depths to cover `other`, which has the same key.
  void cover(const Outline& other);
};

Outline outline_of(const Profile& profile, const Labeller& labeller,
                   std::span<const FrameId> leaf_first, StackEnd end);

// Prints outlines below their headings, each without the tail that it shares with the one before.
class OutlinePrinter {
 public:
  // Of a longer outline than `most_rows`, the middle is left out. With `folds`, successive frames
  // of the C library or of a runtime take one line.
  OutlinePrinter(const Profile& profile, TextPage& page, size_t most_rows, bool folds = false)
      : profile_(profile), page_(page), most_rows_(most_rows), folds_(folds) {}

  void print(const Outline& whole);
  // Aligned rows and nothing else.
  void print_rows(std::span<const OutlineRow> rows, size_t indent);
  void print_end(const Outline& outline, size_t indent);
  // The next outline stands alone.
  void forget() { previous_ = {}; }

  static constexpr size_t kIndent = 8;

 private:
  std::vector<OutlineRow> folded(std::span<const OutlineRow> rows) const;
  std::string place_of(const OutlineRow& row) const;
  void note(std::string text, size_t indent);

  const Profile& profile_;
  TextPage& page_;
  size_t most_rows_;
  bool folds_;
  Outline previous_;
};

}  // namespace hotstack
