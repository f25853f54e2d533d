// The soft-float operations that only hand-written operators use.
#include "binary32.hpp"

namespace {

// Rounds the value significand * 2^(exponent - kBias - 63), which is not zero.
uint32_t pack_wide(uint32_t sign, uint64_t significand, int32_t exponent) {
  const uint32_t shift = gpsimd::leading_zeros64(significand);
  significand <<= shift;
  const uint32_t sticky = gpsimd::low_word(significand) != 0;
  exponent -= static_cast<int32_t>(shift);
  return pack(sign, {gpsimd::high_word(significand) | sticky, exponent});
}

uint64_t shift_sticky_wide(uint64_t value, int32_t count) {
  if (count > 63) return value != 0;
  const uint64_t kept = value >> count;
  return kept << count == value ? kept : kept | 1;
}

enum class Away { kNever, kFromHalf, kAlways };

// Drops the fraction. `away` says when that raises the magnitude.
uint32_t to_integer(uint32_t a, Away away) {
  const int32_t fraction_bits = kBias + 23 - exponent_of(a);
  if (fraction_bits <= 0 || is_zero(a)) return is_nan(a) ? a | kQuiet : a;
  if (fraction_bits > 23) {
    const bool raises = away == Away::kAlways || (away == Away::kFromHalf && a << 1 >= kHalf << 1);
    return (a & kSign) | (raises ? kOne : 0);
  }
  const uint32_t fraction = (1u << fraction_bits) - 1;
  if (away != Away::kNever) a += away == Away::kAlways ? fraction : fraction / 2 + 1;
  return a & ~fraction;
}

constexpr uint32_t kHalfInfinity = 0x7C00, kHalfQuiet = 0x200, kHalfFraction = 0x3FF;
constexpr int32_t kHalfBias = 15;

}  // namespace

uint32_t sf_trunc(uint32_t a) { return to_integer(a, Away::kNever); }
uint32_t sf_round(uint32_t a) { return to_integer(a, Away::kFromHalf); }
uint32_t sf_floor(uint32_t a) { return to_integer(a, a & kSign ? Away::kAlways : Away::kNever); }
uint32_t sf_ceil(uint32_t a) { return to_integer(a, a & kSign ? Away::kNever : Away::kAlways); }

uint32_t sf_fma(uint32_t a, uint32_t b, uint32_t c) {
  if (sf_unordered(a, b)) return first_nan(a, b);
  if (is_nan(c)) return c | kQuiet;
  // These products are exact.
  if (is_zero(a) || is_zero(b) || is_infinite(a) || is_infinite(b)) return sf_add(sf_mul(a, b), c);
  if (is_infinite(c)) return c;
  if (is_zero(c)) return sf_mul(a, b);

  // Both terms keep bit 63 free for a carry, and at least 15 zeros at the bottom. So bits are
  // lost in aligning them only if they are too far apart to cancel.
  const Magnitude x = unpack(a), y = unpack(b), z = unpack(c);
  const uint32_t high = gpsimd::multiply_high(x.significand, y.significand);
  uint64_t product = gpsimd::join(high, x.significand * y.significand) >> 1;
  uint64_t addend = uint64_t{z.significand} << 31;
  const int32_t product_exponent = x.exponent + y.exponent - kBias + 2;
  const int32_t addend_exponent = z.exponent + 1;
  const int32_t exponent = product_exponent > addend_exponent ? product_exponent : addend_exponent;
  product = shift_sticky_wide(product, exponent - product_exponent);
  addend = shift_sticky_wide(addend, exponent - addend_exponent);

  const uint32_t sign = (a ^ b) & kSign;
  if (sign == (c & kSign)) return pack_wide(sign, product + addend, exponent);
  if (product == addend) return 0;
  const bool product_wins = product > addend;
  return pack_wide(product_wins ? sign : c & kSign,
                   product_wins ? product - addend : addend - product, exponent);
}

uint32_t sf_sqrt(uint32_t a) {
  if (is_nan(a)) return a | kQuiet;
  if (is_zero(a) || a == kInfinity) return a;
  if (a & kSign) return kInvalid;

  // One bit of the root a step, from a radicand in [1, 4) with 24 bits of fraction.
  const Magnitude x = unpack(a);
  const int32_t power = x.exponent - kBias;
  uint32_t rest = x.significand >> (power & 1 ? 6 : 7), root = 0;
  for (uint32_t bit = 1u << 24; bit != 0; bit >>= 1, rest <<= 1) {
    const uint32_t growth = 2 * root + bit;
    if (growth > rest) continue;
    rest -= growth;
    root += bit;
  }
  return pack(0, {root << 7 | (rest != 0), (power >> 1) + kBias});
}

uint32_t sf_ldexp(uint32_t a, int32_t exponent) {
  if (is_nan(a)) return a | kQuiet;
  if (is_zero(a) || is_infinite(a)) return a;
  constexpr int32_t kFarthest = 512;  // overflows or underflows every value
  const int32_t clamped =
      exponent > kFarthest ? kFarthest : exponent < -kFarthest ? -kFarthest : exponent;
  const Magnitude x = unpack(a);
  return pack(a & kSign, {x.significand, x.exponent + clamped});
}

uint32_t sf_from_i64(int64_t value) {
  if (value == 0) return 0;
  const auto bits = static_cast<uint64_t>(value);
  return pack_wide(value < 0 ? kSign : 0, value < 0 ? 0 - bits : bits, kBias + 63);
}

int64_t sf_to_i64(uint32_t a) {
  const int32_t shift = kBias + 63 - exponent_of(a);
  if (shift > 63) return 0;
  if (shift <= 0) return INT64_MIN;
  const auto magnitude = static_cast<int64_t>(gpsimd::join(significand_of_normal(a), 0) >> shift);
  return a & kSign ? -magnitude : magnitude;
}

uint32_t sf_from_f16(uint16_t half) {
  const uint32_t sign = uint32_t{half} << 16 & kSign, magnitude = half & 0x7FFFu;
  if (magnitude == 0) return sign;
  if (magnitude <= kHalfFraction) return pack(sign, normalise({magnitude, kBias + 31 - 24}));
  if (magnitude < kHalfInfinity) return sign | ((magnitude << 13) + ((kBias - kHalfBias) << 23));
  return sign | kInfinity | magnitude << 13 | (magnitude > kHalfInfinity ? kQuiet : 0);
}

uint16_t sf_to_f16(uint32_t a) {
  const uint32_t sign = (a & kSign) >> 16;
  const int32_t exponent = exponent_of(a) - kBias + kHalfBias;
  uint32_t magnitude = kHalfInfinity;
  if (is_nan(a)) {
    magnitude |= kHalfQuiet | (a >> 13 & kHalfFraction);
  } else if (exponent < 31) {
    // As in `pack`, the leading one and a carry out of rounding add to the exponent.
    const int32_t field = exponent > 0 ? exponent - 1 : 0;
    const uint32_t significand = shift_sticky(significand_of_normal(a), 14 + field - exponent);
    magnitude = (static_cast<uint32_t>(field) << 10) + round_off_byte(significand);
  }
  return static_cast<uint16_t>(sign | magnitude);
}
