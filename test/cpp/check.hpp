// Unlike assert, these also check in a release build.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sim/stop.hpp>

#define CHECK_THAT(condition, ...)                                     \
  do {                                                                 \
    if (condition) break;                                              \
    fprintf(stderr, "%s:%d: not %s ", __FILE__, __LINE__, #condition); \
    fprintf(stderr, __VA_ARGS__);                                      \
    exit(1);                                                           \
  } while (false)

#define CHECK(condition) CHECK_THAT(condition, "\n")

// Whether an action, tried in a child process, trips one of the simulator's guards.
template <typename Action>
bool stops(Action action) {
  if (fork() == 0) {
    close(STDERR_FILENO);
    action();
    _exit(0);
  }
  int status = 0;
  wait(&status);
  return WIFEXITED(status) && WEXITSTATUS(status) == gpsimd::sim::kStoppedExitStatus;
}
