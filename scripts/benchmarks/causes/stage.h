// What the stages in C and C++ share.
#pragma once

#include <arpa/inet.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static inline void must(int worked, const char* what) {
  if (worked) return;
  perror(what);
  _exit(1);
}

static inline void ready(void) { dprintf(1, "ready\n"); }

static inline void ready_with_other(pid_t other) { dprintf(1, "ready %d %d\n", getpid(), other); }

static inline pthread_t start(void* (*body)(void*), void* argument) {
  pthread_t thread;
  must(pthread_create(&thread, NULL, body, argument) == 0, "pthread_create");
  return thread;
}

static inline struct sockaddr_in stage_address(void) {
  struct sockaddr_in address = {
      AF_INET, htons(atoi(getenv("PORT"))), {htonl(INADDR_LOOPBACK)}, {0}};
  return address;
}

static inline int listen_on_port(void) {
  struct sockaddr_in address = stage_address();
  int fd = socket(AF_INET, SOCK_STREAM, 0);
  must(bind(fd, (struct sockaddr*)&address, sizeof address) == 0 && listen(fd, 128) == 0, "listen");
  return fd;
}

static inline int connect_to_port(void) {
  struct sockaddr_in address = stage_address();
  int fd = socket(AF_INET, SOCK_STREAM, 0);
  must(connect(fd, (struct sockaddr*)&address, sizeof address) == 0, "connect");
  return fd;
}
