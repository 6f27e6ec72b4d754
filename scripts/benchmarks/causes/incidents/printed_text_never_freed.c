// Report: https://github.com/DaveGamble/cJSON/issues/764
// A serializer returns text on the heap, and its caller never frees it. About 6 MB a second are
// lost. A scratch buffer, which is freed, touches most new pages first.
// Names: (?i)memory|heap|resident|RSS
// Names: (?i)leak|grow
// Names: ^(?!.*compress_frame)|print_document|publish_status
#include <string.h>

#include "stage.h"

enum { kFrameBytes = 48000, kTextBytes = 30000 };

static void compress_frame(FILE* out) {
  char* scratch = malloc(kFrameBytes);
  memset(scratch, 1, kFrameBytes);
  fwrite(scratch, 1, kFrameBytes, out);
  free(scratch);
}

static char* print_document(long sequence) {
  char* text = malloc(kTextBytes);
  snprintf(text, kTextBytes, "{\"sequence\":%*ld}", kTextBytes - 100, sequence);
  return text;
}

static void publish_status(FILE* out, long sequence) { fputs(print_document(sequence), out); }

int main(void) {
  FILE* out = fopen("/dev/null", "w");
  ready();
  for (long sequence = 0;; ++sequence, usleep(5000)) {
    compress_frame(out);
    publish_status(out, sequence);
  }
}
