// The 64-bit shifts and divisions that clang calls.
#include "../words.hpp"

namespace {

using gpsimd::high_word, gpsimd::join, gpsimd::leading_zeros64, gpsimd::low_word;

uint64_t negate_if(bool negative, uint64_t value) { return negative ? 0 - value : value; }

uint64_t magnitude_of(int64_t value) { return negate_if(value < 0, static_cast<uint64_t>(value)); }

}  // namespace

extern "C" {

// Shifts are written on words, so that they cannot compile into calls to themselves.

uint64_t __ashldi3(uint64_t value, int count) {
  const uint32_t high = high_word(value), low = low_word(value), bits = count & 31;
  if (count & 32) return join(low << bits, 0);
  return join(high << bits | low >> 1 >> (31 - bits), low << bits);
}

uint64_t __lshrdi3(uint64_t value, int count) {
  const uint32_t high = high_word(value), low = low_word(value), bits = count & 31;
  if (count & 32) return high >> bits;
  return join(high >> bits, low >> bits | high << 1 << (31 - bits));
}

uint64_t __ashrdi3(int64_t value, int count) {
  const uint64_t flip = value < 0 ? ~uint64_t{0} : 0;
  return __lshrdi3(static_cast<uint64_t>(value) ^ flip, count) ^ flip;
}

// Dividing by zero gives all ones, and leaves the dividend as the remainder.
uint64_t __udivmoddi4(uint64_t rest, uint64_t divisor, uint64_t *remainder) {
  uint64_t quotient = 0;
  if (divisor == 0) {
    quotient = ~quotient;
  } else if (divisor <= rest) {
    // One step for each bit that the quotient can have.
    const uint32_t shift = leading_zeros64(divisor) - leading_zeros64(rest);
    divisor = __ashldi3(divisor, static_cast<int>(shift));
    for (uint32_t step = 0; step <= shift; ++step, divisor >>= 1) {
      quotient <<= 1;
      if (rest < divisor) continue;
      rest -= divisor;
      quotient |= 1;
    }
  }
  if (remainder != nullptr) *remainder = rest;
  return quotient;
}

uint64_t __udivdi3(uint64_t a, uint64_t b) { return __udivmoddi4(a, b, nullptr); }

uint64_t __umoddi3(uint64_t a, uint64_t b) {
  uint64_t remainder;
  __udivmoddi4(a, b, &remainder);
  return remainder;
}

uint64_t __divdi3(int64_t a, int64_t b) {
  return negate_if((a ^ b) < 0, __udivdi3(magnitude_of(a), magnitude_of(b)));
}

uint64_t __moddi3(int64_t a, int64_t b) {
  return negate_if(a < 0, __umoddi3(magnitude_of(a), magnitude_of(b)));
}

}  // extern "C"
