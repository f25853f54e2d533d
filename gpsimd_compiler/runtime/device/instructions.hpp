// The system instructions that the device's runtime uses.
#pragma once

#include <stdint.h>

namespace gpsimd::device {

inline uint32_t read_prid() {
  uint32_t value;
  __asm__ volatile("rsr.prid %0" : "=r"(value));
  return value;
}

inline uint32_t read_ccount() {
  uint32_t value;
  __asm__ volatile("rsr.ccount %0" : "=r"(value) : : "memory");
  return value;
}

// Upstream clang knows neither RER nor WER, so it gets their bytes. xt-clang is clang 10.
#if __clang_major__ >= 16
#define GP_RER_A8_A9 ".byte 0x80, 0x69, 0x40"
#define GP_WER_A8_A9 ".byte 0x80, 0x79, 0x40"
#else
#define GP_RER_A8_A9 "rer a8, a9"
#define GP_WER_A8_A9 "wer a8, a9"
#endif

inline uint32_t read_external(uint32_t name) {
  register uint32_t value __asm__("a8");
  register uint32_t address __asm__("a9") = name;
  __asm__ volatile(GP_RER_A8_A9 : "=r"(value) : "r"(address) : "memory");
  return value;
}

inline void write_external(uint32_t name, uint32_t contents) {
  register uint32_t value __asm__("a8") = contents;
  register uint32_t address __asm__("a9") = name;
  __asm__ volatile(GP_WER_A8_A9 : : "r"(value), "r"(address) : "memory");
}

}  // namespace gpsimd::device
