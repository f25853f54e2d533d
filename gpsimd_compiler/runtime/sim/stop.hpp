// How a simulator reports a broken rule: one message on standard error, and the process ends.
#pragma once

#include <stdint.h>

namespace gpsimd::sim {

constexpr int kStoppedExitStatus = 3;

// A short formatted string that needs no heap. Standard strings would double the build time.
struct Text {
  explicit Text(const char *format, ...) __attribute__((format(printf, 2, 3)));
  char chars[224];
};

// A place in the operator: an address in its code and those of the calls that led there.
class Trace {
 public:
  // Innermost first. Returns whether there is room for more.
  bool add(uint32_t address) {
    addresses_[depth_++] = address;
    return depth_ < kDeepest;
  }

  // As "{at 0x12 0x34}", which Python turns into a source line. Empty if the place is unknown.
  Text text() const;

 private:
  static constexpr uint32_t kDeepest = 16;

  uint32_t addresses_[kDeepest] = {};
  uint32_t depth_ = 0;
};

// Set while an operator runs.
extern Trace (*locate_operator)();

inline Trace here() { return locate_operator != nullptr ? locate_operator() : Trace(); }

// The message starts with the place to blame, which for `stop` is `here()`.
[[noreturn]] void stop(const char *format, ...) __attribute__((format(printf, 1, 2)));
[[noreturn]] void stop_at(const Trace &place, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

}  // namespace gpsimd::sim
