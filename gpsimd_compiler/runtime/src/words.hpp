// Word operations that the cores have as one instruction, but that compilers may not pick.
#pragma once

#include <stdint.h>

namespace gpsimd {

// 32 for zero.
inline uint32_t leading_zeros(uint32_t word) {
#if defined(__XTENSA__)
  uint32_t count;
  __asm__("nsau %0, %1" : "=r"(count) : "r"(word));
  return count;
#else
  return word == 0 ? 32 : static_cast<uint32_t>(__builtin_clz(word));
#endif
}

constexpr uint32_t low_word(uint64_t value) { return static_cast<uint32_t>(value); }
constexpr uint32_t high_word(uint64_t value) { return static_cast<uint32_t>(value >> 32); }
constexpr uint64_t join(uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; }

inline uint32_t leading_zeros64(uint64_t value) {
  return high_word(value) != 0 ? leading_zeros(high_word(value))
                               : 32 + leading_zeros(low_word(value));
}

inline uint32_t multiply_high(uint32_t a, uint32_t b) {
#if defined(__XTENSA__)
  uint32_t high;
  __asm__("muluh %0, %1, %2" : "=r"(high) : "r"(a), "r"(b));
  return high;
#else
  return static_cast<uint32_t>(static_cast<uint64_t>(a) * b >> 32);
#endif
}

}  // namespace gpsimd
