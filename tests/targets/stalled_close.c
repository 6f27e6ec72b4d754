// stalled_close FOLDER CMD…: becomes CMD, for which no file in FOLDER can ever be closed.
#include "targets/stalled_fuse.h"

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  mount_stalled_fuse(argv[1], FUSE_FLUSH);
  execvp(argv[2], argv + 2);
  die("exec");
}
