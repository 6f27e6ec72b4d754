// Report: https://github.com/xkonni/raspberry-remote/issues/5
// A daemon answers each command and never closes the connection. Sockets in CLOSE_WAIT pile up
// towards the limit of 1024.
// Names: (?i)socket|connection|CLOSE.WAIT
// Names: (?i)leak|grow|pil(e|ing)|limit
#include <sys/resource.h>

#include "stage.h"

static void answer_command(int client) {
  char command[64];
  if (recv(client, command, sizeof command, 0) > 0) send(client, "1", 1, MSG_NOSIGNAL);
}

static void send_commands(void) {
  for (char answer;; usleep(60000)) {
    int fd = connect_to_port();
    send(fd, "on", 2, 0);
    recv(fd, &answer, 1, 0);
    close(fd);
  }
}

int main(void) {
  int listener = listen_on_port();
  if (fork() == 0) {
    close(listener);
    send_commands();
  }
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, 1024});
  ready();
  for (;;) answer_command(accept(listener, NULL, NULL));
}
