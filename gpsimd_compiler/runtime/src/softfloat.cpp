// Written for few instructions on 32-bit Xtensa: normal operands take the straight path, and
// nothing needs 64-bit arithmetic.
#include <gpsimd/softfloat.h>

#include "words.hpp"

#define GPSIMD_INLINE inline __attribute__((always_inline))
#define GPSIMD_RARELY(condition) __builtin_expect(condition, 0)

namespace {

using gpsimd::leading_zeros;

constexpr uint32_t kSign = 0x80000000u;
constexpr uint32_t kInfinity = 0x7F800000u;
constexpr uint32_t kQuiet = 0x00400000u;
constexpr uint32_t kInvalid = 0xFFC00000u;
constexpr uint32_t kOne = 0x3F800000u;
constexpr uint32_t kHalf = 0x3F000000u;
constexpr int32_t kBias = 127;
constexpr int32_t kSpecialExponent = 255;

// The value significand * 2^(exponent - kBias - 31). Normalised, its bit 31 is set.
struct Magnitude {
  uint32_t significand;
  int32_t exponent;
};

GPSIMD_INLINE int32_t exponent_of(uint32_t a) { return static_cast<int32_t>(a >> 23 & 0xFF); }
GPSIMD_INLINE uint32_t significand_of_normal(uint32_t a) { return a << 8 | kSign; }
GPSIMD_INLINE bool is_zero(uint32_t a) { return a << 1 == 0; }
GPSIMD_INLINE bool is_infinite(uint32_t a) { return a << 1 == kInfinity << 1; }
GPSIMD_INLINE bool is_nan(uint32_t a) { return a << 1 > kInfinity << 1; }
GPSIMD_INLINE uint32_t first_nan(uint32_t a, uint32_t b) { return (is_nan(a) ? a : b) | kQuiet; }

GPSIMD_INLINE bool is_normal(uint32_t a) {
  return static_cast<uint32_t>(exponent_of(a) - 1) < kSpecialExponent - 1;
}

GPSIMD_INLINE Magnitude normalise(Magnitude value) {
  const uint32_t shift = leading_zeros(value.significand);
  return {value.significand << shift, value.exponent - static_cast<int32_t>(shift)};
}

// For finite values other than zero.
GPSIMD_INLINE Magnitude unpack(uint32_t a) {
  if (GPSIMD_RARELY(exponent_of(a) == 0)) return normalise({a << 8, 1});
  return {significand_of_normal(a), exponent_of(a)};
}

// Shifts right, and sets bit 0 if any one was lost: all that rounding needs to know of them.
GPSIMD_INLINE uint32_t shift_sticky(uint32_t word, int32_t count) {
  if (count > 31) return word != 0;
  const uint32_t kept = word >> count;
  return kept << count == word ? kept : kept | 1;
}

// Drops the low byte, rounding to nearest, ties to even.
GPSIMD_INLINE uint32_t round_off_byte(uint32_t significand) {
  const uint32_t kept = significand >> 8;
  return kept + (((significand & 0xFF) + (kept & 1) + 0x7F) >> 8);
}

GPSIMD_INLINE uint32_t pack(uint32_t sign, Magnitude normalised) {
  const auto [significand, exponent] = normalised;
  // Adding the leading one restores the exponent, and a carry out of rounding raises it.
  const uint32_t field = static_cast<uint32_t>(exponent - 1);
  if (GPSIMD_RARELY(field >= kSpecialExponent - 1)) {
    if (exponent > 0) return sign | kInfinity;
    return sign | round_off_byte(shift_sticky(significand, 1 - exponent));
  }
  return sign | ((field << 23) + round_off_byte(significand));
}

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

GPSIMD_INLINE uint32_t from_magnitude(uint32_t sign, uint32_t magnitude) {
  return magnitude == 0 ? 0 : pack(sign, normalise({magnitude, kBias + 31}));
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
