// Written for few instructions on 32-bit Xtensa: normal operands take the straight path, and
// nothing needs 64-bit arithmetic.
#include "binary32.hpp"

namespace {

// a + b, where |a| >= |b| and neither is NaN.
GPSIMD_INLINE uint32_t add_ordered(uint32_t a, uint32_t b) {
  const bool subtracts = static_cast<int32_t>(a ^ b) < 0;
  if (GPSIMD_RARELY(exponent_of(a) == kSpecialExponent)) {
    return subtracts && is_infinite(b) ? kInvalid : a;
  }
  if (GPSIMD_RARELY(is_zero(b))) return is_zero(a) ? a & b : a;

  // One spare bit on top takes the carry.
  const Magnitude large = unpack(a), small = unpack(b);
  const uint32_t aligned = shift_sticky(small.significand, large.exponent - small.exponent + 1);
  const uint32_t sum = (large.significand >> 1) + (subtracts ? 0 - aligned : aligned);
  if (GPSIMD_RARELY(sum == 0)) return 0;
  return pack(a & kSign, normalise({sum, large.exponent + 1}));
}

GPSIMD_INLINE uint32_t add_numbers(uint32_t a, uint32_t b) {
  const bool swap = a << 1 < b << 1;
  return add_ordered(swap ? b : a, swap ? a : b);
}

}  // namespace

uint32_t sf_add(uint32_t a, uint32_t b) {
  return GPSIMD_RARELY(sf_unordered(a, b)) ? first_nan(a, b) : add_numbers(a, b);
}

uint32_t sf_sub(uint32_t a, uint32_t b) {
  return GPSIMD_RARELY(sf_unordered(a, b)) ? first_nan(a, b) : add_numbers(a, b ^ kSign);
}

uint32_t sf_mul(uint32_t a, uint32_t b) {
  const uint32_t sign = (a ^ b) & kSign;
  if (GPSIMD_RARELY(!is_normal(a) || !is_normal(b))) {
    if (sf_unordered(a, b)) return first_nan(a, b);
    const bool has_zero = is_zero(a) || is_zero(b);
    if (is_infinite(a) || is_infinite(b)) return has_zero ? kInvalid : sign | kInfinity;
    if (has_zero) return sign;
  }
  const Magnitude x = unpack(a), y = unpack(b);
  uint32_t product = gpsimd::multiply_high(x.significand, y.significand);
  if (x.significand * y.significand != 0) product |= 1;
  return pack(sign, normalise({product, x.exponent + y.exponent - kBias + 1}));
}

uint32_t sf_div(uint32_t a, uint32_t b) {
  const uint32_t sign = (a ^ b) & kSign;
  if (GPSIMD_RARELY(!is_normal(a) || !is_normal(b))) {
    if (sf_unordered(a, b)) return first_nan(a, b);
    if (is_infinite(a)) return is_infinite(b) ? kInvalid : sign | kInfinity;
    if (is_zero(b)) return is_zero(a) ? kInvalid : sign | kInfinity;
    if (is_zero(a) || is_infinite(b)) return sign;
  }
  // Long division in base 256, the most that a 24-bit remainder leaves room for.
  const Magnitude x = unpack(a), y = unpack(b);
  const uint32_t divisor = y.significand >> 8;
  uint32_t rest = x.significand >> 1, quotient = 0;
  for (int digit = 0; digit < 4; ++digit) {
    const uint32_t next = rest / divisor;
    quotient = quotient << 8 | next;
    rest = (rest - next * divisor) << 8;
  }
  if (rest != 0) quotient |= 1;
  return pack(sign, normalise({quotient, x.exponent - y.exponent + kBias}));
}

uint32_t sf_rint(uint32_t a) {
  const int32_t fraction_bits = kBias + 23 - exponent_of(a);
  if (fraction_bits <= 0) return is_nan(a) ? a | kQuiet : a;
  if (fraction_bits > 23) return (a & kSign) | (a << 1 > kHalf << 1 ? kOne : 0);
  // In [1, 2) the bit read as `odd` belongs to the exponent, 127, which is odd as well.
  const uint32_t odd = a >> fraction_bits & 1;
  const uint32_t just_under_half = (1u << (fraction_bits - 1)) - 1;
  return (a + just_under_half + odd) >> fraction_bits << fraction_bits;
}

uint32_t sf_from_u32(uint32_t value) { return from_magnitude(0, value); }

uint32_t sf_from_i32(int32_t value) {
  const uint32_t bits = static_cast<uint32_t>(value);
  return from_magnitude(bits & kSign, value < 0 ? 0 - bits : bits);
}

int32_t sf_to_i32(uint32_t a) {
  const int32_t shift = kBias + 31 - exponent_of(a);
  if (shift > 31) return 0;
  if (shift <= 0) return INT32_MIN;
  const int32_t magnitude = static_cast<int32_t>(significand_of_normal(a) >> shift);
  return a & kSign ? -magnitude : magnitude;
}

uint32_t sf_to_u32(uint32_t a) {
  const int32_t shift = kBias + 31 - exponent_of(a);
  if (shift > 31 || shift < -31) return 0;
  const uint32_t significand = significand_of_normal(a);
  const uint32_t magnitude = shift >= 0 ? significand >> shift : significand << -shift;
  return a & kSign ? 0 - magnitude : magnitude;
}
