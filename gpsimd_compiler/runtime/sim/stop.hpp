// How a simulator reports a broken rule: one message on standard error, and the process ends.
#pragma once

namespace gpsimd::sim {

constexpr int kStoppedExitStatus = 3;

[[noreturn]] void stop(const char *format, ...) __attribute__((format(printf, 1, 2)));

// If set, `stop` calls this after its message, to say where the operator was.
extern void (*print_location)();

// A short formatted string that needs no heap. Standard strings would double the build time.
struct Text {
  explicit Text(const char *format, ...) __attribute__((format(printf, 2, 3)));
  char chars[192];
};

}  // namespace gpsimd::sim
