// Helpers that upstream clang expands in line, but that xt-clang may call.
#include "../words.hpp"

namespace {

using gpsimd::high_word, gpsimd::join, gpsimd::leading_zeros, gpsimd::low_word;

// Hides a value from the optimiser, which could turn a helper's body into a call of that helper.
uint32_t opaque(uint32_t word) {
  __asm__("" : "+r"(word));
  return word;
}

}  // namespace

extern "C" {

uint64_t __muldi3(uint64_t a, uint64_t b) {
  const uint32_t crossed = high_word(a) * low_word(b) + low_word(a) * high_word(b);
  return join(gpsimd::multiply_high(low_word(a), low_word(b)) + crossed, low_word(a) * low_word(b));
}

uint64_t __negdi2(uint64_t a) {
  return join(~opaque(high_word(a)) + (low_word(a) == 0), 0 - low_word(a));
}

// 0, 1 or 2, for less, equal or greater.
int __ucmpdi2(uint64_t a, uint64_t b) { return (a >= b) + (a > b); }
int __cmpdi2(int64_t a, int64_t b) { return (a >= b) + (a > b); }

int __popcountsi2(uint32_t a) {
  const uint32_t pairs = opaque(a - (a >> 1 & 0x55555555));
  const uint32_t nibbles = (pairs & 0x33333333) + (pairs >> 2 & 0x33333333);
  return static_cast<int>(((nibbles + (nibbles >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24);
}

int __popcountdi2(uint64_t a) { return __popcountsi2(high_word(a)) + __popcountsi2(low_word(a)); }
int __paritysi2(uint32_t a) { return __popcountsi2(a) & 1; }
int __paritydi2(uint64_t a) { return __paritysi2(high_word(a) ^ low_word(a)); }

// Zero has as many leading and trailing zeros as it has bits.
int __clzsi2(uint32_t a) { return static_cast<int>(leading_zeros(a)); }
int __clzdi2(uint64_t a) { return static_cast<int>(gpsimd::leading_zeros64(a)); }
int __ctzsi2(uint32_t a) { return 32 - __clzsi2(~a & (a - 1)); }

int __ctzdi2(uint64_t a) {
  return low_word(a) != 0 ? __ctzsi2(low_word(a)) : 32 + __ctzsi2(high_word(a));
}

int __ffssi2(uint32_t a) { return a == 0 ? 0 : __ctzsi2(a) + 1; }
int __ffsdi2(uint64_t a) { return a == 0 ? 0 : __ctzdi2(a) + 1; }

uint32_t __bswapsi2(uint32_t a) {
  const uint32_t halves = opaque(a << 16 | a >> 16);
  return (halves & 0x00FF00FF) << 8 | (halves >> 8 & 0x00FF00FF);
}

uint64_t __bswapdi2(uint64_t a) { return join(__bswapsi2(low_word(a)), __bswapsi2(high_word(a))); }

}  // extern "C"
