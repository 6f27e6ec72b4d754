// A filesystem with a file of every name, which never answers one kind of request.
#pragma once

#include <fcntl.h>
#include <linux/fuse.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "targets/target.h"

static void serve_fuse(int device, unsigned unanswered) {
  static char request[1 << 17];
  const struct fuse_in_header* in = (struct fuse_in_header*)request;
  const struct fuse_attr file = {.ino = 2, .size = 1 << 20, .mode = S_IFREG | 0444, .nlink = 1};
  while (read(device, request, sizeof request) > 0) {
    struct {
      struct fuse_out_header header;
      union {
        struct fuse_init_out init;
        struct fuse_entry_out entry;
        struct fuse_open_out open;
      };
    } out = {.header = {sizeof out.header, 0, in->unique}};
    if (in->opcode == unanswered || in->opcode == FUSE_INTERRUPT) continue;
    if (in->opcode == FUSE_INIT) {
      out.init = (struct fuse_init_out){.major = 7, .minor = 26, .max_write = 4096};
      out.header.len += sizeof out.init;
    } else if (in->opcode == FUSE_LOOKUP) {
      out.entry = (struct fuse_entry_out){2, .entry_valid = 999, .attr_valid = 999, .attr = file};
      out.header.len += sizeof out.entry;
    } else if (in->opcode == FUSE_OPEN) {
      out.header.len += sizeof out.open;
    } else {
      out.header.error = -38;  // ENOSYS
    }
    write(device, &out, out.header.len);
  }
}

// Mounts it in a new mount namespace. The server is another process, whose end is what frees a
// thread that waits for it.
static void mount_stalled_fuse(const char* folder, unsigned unanswered) {
  const int device = open("/dev/fuse", O_RDWR);
  char options[128];
  snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=0,group_id=0", device);
  if (unshare(CLONE_NEWNS) != 0 || mount("", "/", "", MS_REC | MS_PRIVATE, "") != 0 ||
      mount("stalled", folder, "fuse", 0, options) != 0) {
    die("mount");
  }
  if (fork() == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    serve_fuse(device, unanswered);
    _exit(0);
  }
  close(device);
}
