// Taking a binary32 apart, and rounding one together again. Only for the soft-float sources.
#pragma once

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

GPSIMD_INLINE uint32_t from_magnitude(uint32_t sign, uint32_t magnitude) {
  return magnitude == 0 ? 0 : pack(sign, normalise({magnitude, kBias + 31}));
}

}  // namespace
