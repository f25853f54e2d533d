// The arithmetic behind <gpsimd/math.hpp>; not for operators. It works on integers, with 8 bits
// more than binary32, and rounds at the end. "Qn" is fixed point with n bits of fraction.
#pragma once

#include <gpsimd/f32.hpp>

namespace gp_detail {

// The value significand * 2^(exponent - 31), where bit 31 is set unless it is zero.
struct Real {
  uint32_t significand;
  int32_t exponent;
};

constexpr uint32_t kOneQ31 = 1u << 31;
constexpr Real kRealOne = {kOneQ31, 0};

constexpr uint32_t high_product(uint32_t a, uint32_t b) {
  return static_cast<uint32_t>(uint64_t{a} * b >> 32);
}

// The high 64 bits of the product, too low by at most 2.
constexpr uint64_t high_product64(uint64_t a, uint64_t b) {
  const auto a1 = static_cast<uint32_t>(a >> 32), b1 = static_cast<uint32_t>(b >> 32);
  return uint64_t{a1} * b1 + high_product(a1, static_cast<uint32_t>(b)) +
         high_product(static_cast<uint32_t>(a), b1);
}

// value * 2^power
inline Real real(uint64_t value, int32_t power) {
  if (value == 0) return {0, -1000};
  const int32_t shift = __builtin_clzll(value);
  return {static_cast<uint32_t>(value << shift >> 32), power + 63 - shift};
}

// Of a finite number.
inline Real magnitude(gp::f32 x) {
  const auto field = static_cast<int32_t>(x.bits >> 23 & 0xFF);
  return field == 0 ? real(x.bits & 0x7FFFFF, -149) : Real{x.bits << 8 | kOneQ31, field - 127};
}

inline gp::f32 rounded(Real a, bool negative = false) {
  const gp::f32 result = gp::ldexp(gp::f32(a.significand), a.exponent - 31);
  return negative ? -result : result;
}

// The value must fit.
inline uint64_t fixed(Real a, int32_t fraction_bits) {
  const int32_t shift = 63 - fraction_bits - a.exponent;
  return shift > 63 ? 0 : uint64_t{a.significand} << 32 >> shift;
}

inline uint32_t fixed32(Real a, int32_t fraction_bits) {
  return static_cast<uint32_t>(fixed(a, fraction_bits));
}

inline Real operator*(Real a, Real b) {
  return real(uint64_t{a.significand} * b.significand, a.exponent + b.exponent - 62);
}

inline Real operator/(Real a, Real b) {
  return real((uint64_t{a.significand} << 32) / b.significand, a.exponent - b.exponent - 32);
}

// 1 / n! in Q31, rounded down.
inline uint32_t inverse_factorial(int32_t n) {
  static constexpr uint32_t kTable[] = {2147483648, 2147483648, 1073741824, 357913941,
                                        89478485,   17895697,   2982616,    426088,
                                        53261,      5917,       591,        53};
  return kTable[n];
}

// (e^r - 1) / r in Q31, for r in Q32 below ln 2.
inline uint32_t expm1_ratio(uint32_t r) {
  uint32_t sum = 0;
  for (int32_t n = 10; n >= 1; --n) sum = inverse_factorial(n) + high_product(r, sum);
  return sum;
}

// e^x or e^-x, for x in Q56 of at most 128.
inline Real exponential(uint64_t x, bool negative) {
  constexpr uint64_t kLog2eQ63 = 0xB8AA3B295C17F0BB;
  constexpr uint32_t kLn2Q32 = 0xB17217F7;
  const auto unsigned_power = static_cast<int64_t>(high_product64(x, kLog2eQ63));
  const int64_t power = negative ? -unsigned_power : unsigned_power;  // of two, in Q55
  const uint32_t r = high_product(static_cast<uint32_t>(power >> 23), kLn2Q32);
  return {kOneQ31 + high_product(r, expm1_ratio(r)), static_cast<int32_t>(power >> 55)};
}

// |x| in Q56, but at most 2^limit.
inline uint64_t saturated(gp::f32 x, int32_t limit) {
  const Real a = magnitude(x);
  return fixed(a.exponent < limit ? a : Real{kOneQ31, limit}, 56);
}

// The sigmoid of x or -x, for x as in `exponential`.
inline Real logistic(uint64_t x, bool negative) {
  const Real small = exponential(x, true);
  return (negative ? small : kRealOne) / real((uint64_t{1} << 40) + fixed(small, 40), -40);
}

// |x| * 2 / pi modulo 4 in Q62, for finite |x| from 2^-12 up (Payne and Hanek's reduction).
inline uint64_t quarter_turns(Real x) {
  // The bits of 2 / pi, after 64 zeros. Those before the window only add multiples of 4.
  static constexpr uint32_t kBits[] = {0,          0,          0xA2F9836E, 0x4E441529, 0xFC2757D1,
                                       0xF534DDC0, 0xDB629599, 0x3C439041, 0xFE5163AB};
  const auto first = static_cast<uint32_t>(x.exponent + 39);
  const auto times_word = [&](uint32_t index) {
    const uint32_t *words = kBits + first / 32 + index;
    const uint32_t window = words[0] << first % 32 | words[1] >> 1 >> (31 - first % 32);
    return uint64_t{x.significand >> 8} * window;
  };
  return (times_word(0) << 32) + times_word(1) + (times_word(2) >> 32);
}

// The sine of an angle in quarter turns, in Q62.
inline gp::f32 sine(uint64_t angle) {
  constexpr Real kHalfPi = {0xC90FDAA2, 0};
  const uint64_t quadrant = (angle + (uint64_t{1} << 61)) >> 62;
  const uint64_t rest = angle - (quadrant << 62);
  const bool is_before = rest >> 63, is_cosine = quadrant & 1, is_lower = quadrant & 2;
  const Real r = real(is_before ? 0 - rest : rest, -62) * kHalfPi;

  const uint32_t square = fixed32(r * r, 32);
  uint32_t sum = 0;
  for (int32_t n = is_cosine ? 10 : 11; n >= 0; n -= 2) {
    sum = inverse_factorial(n) - high_product(square, sum);
  }
  const Real series = real(sum, -31);
  return is_cosine ? rounded(series, is_lower) : rounded(r * series, is_lower != is_before);
}

}  // namespace gp_detail
