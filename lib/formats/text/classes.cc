#include "formats/text/classes.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyze/words.h"
#include "formats/graph/tree_labels.h"

namespace hotstack {

void print_classes(const Profile& profile, std::span<const ProcessClass> classes, size_t most,
                   TextPage& page) {
  if (classes.empty()) return;
  const bool ranked = classes[0].ids[0].kind == IdKind::rank;
  page.gap();
  page.line({{"Classes:", Ink::strong},
             {fmt::format(" {}, by {}, each with a process to debug", classes.size(),
                          ranked ? "rank" : "pid")}});
  for (const ProcessClass& one : classes.first(std::min(most, classes.size()))) {
    const bool apart = ranked && one.ids[0].kind != IdKind::rank;
    page.paragraph(
        {{apart ? " no rank: " : " "},
         {id_label(one.ids, page.columns() == 0 && most == SIZE_MAX ? most : kRangesShown),
          Ink::hot},
         {"  in " + one.place + "  "},
         {representative_words(profile, one), Ink::faint}},
        3);
  }
  if (classes.size() <= most) return;
  page.line(
      {{fmt::format(" … {} (-f tree shows all)", counted(classes.size() - most, "more class")),
        Ink::faint}});
}

}  // namespace hotstack
