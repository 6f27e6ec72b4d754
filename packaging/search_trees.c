// The static archives of elfutils 0.192 call these wrappers of <search.h>, and lack them.
#define _GNU_SOURCE
#include <search.h>

// elfutils puts a lock after the root. hotstack never shares a handle between threads at once.
struct SearchTree {
  void* root;
};
typedef int (*Comparison)(const void*, const void*);

__attribute__((weak)) void* eu_tsearch(const void* key, struct SearchTree* tree,
                                       Comparison compare) {
  return tsearch(key, &tree->root, compare);
}

__attribute__((weak)) void* eu_tfind(const void* key, struct SearchTree* tree, Comparison compare) {
  return tfind(key, &tree->root, compare);
}

__attribute__((weak)) void* eu_tdelete(const void* key, struct SearchTree* tree,
                                       Comparison compare) {
  return tdelete(key, &tree->root, compare);
}

__attribute__((weak)) void eu_tdestroy(struct SearchTree* tree, void (*release)(void*)) {
  tdestroy(tree->root, release);
  tree->root = 0;
}

__attribute__((weak)) void eu_search_tree_init(struct SearchTree* tree) { tree->root = 0; }

__attribute__((weak)) void eu_search_tree_fini(struct SearchTree* tree, void (*release)(void*)) {
  eu_tdestroy(tree, release);
}
