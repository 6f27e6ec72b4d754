// Report: https://github.com/proftpd/proftpd/pull/591
// A file was truncated during its download. sendfile returns 0 from then on, and the loop goes on
// asking for the rest.
// Names: transmit_file
// Names: sendfile|nightly\.tar
// Load: busy
#include <fcntl.h>
#include <sys/sendfile.h>

#include "stage.h"

static void transmit_file(int client, int file, off_t size) {
  for (off_t sent = 0; sent < size;) must(sendfile(client, file, &sent, size - sent) >= 0, "send");
}

int main(void) {
  int listener = listen_on_port();
  if (fork() == 0) {
    static char data[65536];
    close(listener);
    for (int fd = connect_to_port(); read(fd, data, sizeof data) > 0;) continue;
    return 0;
  }
  int file = open("nightly.tar", O_RDWR | O_CREAT, 0600);
  must(ftruncate(file, 1 << 20) == 0, "ftruncate");
  ready();
  transmit_file(accept(listener, NULL, NULL), file, 8 << 20);
}
