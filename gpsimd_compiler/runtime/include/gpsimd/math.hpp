// Elementary functions of gp::f32, within 2 ulp for every argument. A NaN comes back quieted.
#pragma once

#include <gpsimd/real.hpp>

namespace gp_detail {

constexpr gp::f32 kInfinity = gp::f32::from_bits(0x7F800000);
constexpr gp::f32 kInvalid = gp::f32::from_bits(0xFFC00000);
constexpr gp::f32 kOne = gp::f32::from_bits(0x3F800000);

constexpr bool has_sign(gp::f32 x) { return x.bits >> 31; }
constexpr gp::f32 quieted(gp::f32 nan) { return gp::f32::from_bits(nan.bits | 0x00400000); }

// Below 2^-12, x squared no longer shows beside 1.
constexpr bool is_tiny(gp::f32 x) { return gp::abs(x).bits < 0x39800000; }

}  // namespace gp_detail

namespace gp::math {

constexpr bool isnan(f32 x) { return x.is_nan(); }
constexpr bool isinf(f32 x) { return abs(x).bits == gp_detail::kInfinity.bits; }
constexpr f32 copysign(f32 x, f32 sign) { return gp_detail::has_sign(sign) ? -abs(x) : abs(x); }

// The m with 0.5 <= |m| < 1 and x = m * 2^*exponent. Zeros, infinities and NaNs get exponent 0.
template <typename Integer>
f32 frexp(f32 x, Integer *exponent) {
  *exponent = 0;
  if (isnan(x) || isinf(x) || abs(x).bits == 0) return x;
  const int32_t power = gp_detail::magnitude(x).exponent + 1;
  *exponent = power;
  return ldexp(x, -power);
}

inline f32 rsqrt(f32 x) { return gp_detail::kOne / sqrt(x); }

inline f32 exp(f32 x) {
  using namespace gp_detail;
  return isnan(x) ? quieted(x) : rounded(exponential(saturated(x, 7), has_sign(x)));
}

inline f32 sigmoid(f32 x) {
  using namespace gp_detail;
  return isnan(x) ? quieted(x) : rounded(logistic(saturated(x, 7), has_sign(x)));
}

inline f32 tanh(f32 x) {
  using namespace gp_detail;
  if (isnan(x)) return quieted(x);
  if (is_tiny(x)) return x;
  // m / (m + 2), where m = e^2|x| - 1. Near zero a series avoids the cancellation.
  constexpr uint64_t kOneQ32 = uint64_t{1} << 32;
  const uint64_t twice = 2 * saturated(x, 4);
  if (twice >> 55 == 0) {
    const Real m = real(twice, -56) * real(expm1_ratio(static_cast<uint32_t>(twice >> 24)), -31);
    return rounded(m / real(fixed(m, 32) + 2 * kOneQ32, -32), has_sign(x));
  }
  const uint64_t small = fixed(exponential(twice, true), 32);
  return rounded(real(kOneQ32 - small, 0) / real(kOneQ32 + small, 0), has_sign(x));
}

// The tanh form: x / 2 * (1 + tanh(u)), where u = sqrt(2 / pi) * (x + 0.044715 x^3).
inline f32 gelu(f32 x) {
  using namespace gp_detail;
  if (isnan(x)) return quieted(x);
  // From 11 up, the result rounds to x or to zero.
  if (abs(x).bits >= 0x41300000) return has_sign(x) ? f32::from_bits(0x80000000) : x;
  // That is x * sigmoid(2u), and 2u = x * (kLinear + kCubic x^2).
  constexpr uint64_t kLinearQ56 = 0x19884533D436508, kCubicQ64 = 0x12444F2A4D8B4AF4;
  const uint64_t size = fixed(magnitude(x), 60);
  const uint64_t factor = kLinearQ56 + high_product64(high_product64(size, size), kCubicQ64);
  const Real weight = logistic(high_product64(size, factor << 4), has_sign(x));
  return rounded(magnitude(x) * weight, has_sign(x));
}

inline f32 log(f32 x) {
  using namespace gp_detail;
  if (isnan(x)) return quieted(x);
  if (abs(x).bits == 0) return -kInfinity;
  if (has_sign(x)) return kInvalid;
  if (isinf(x)) return x;

  // x = m * 2^power with m near 1, and log m = 2 (s + s^3 / 3 + ...) for s = (m - 1) / (m + 1).
  constexpr uint32_t kRootTwoQ31 = 0xB504F334, kOneQ30 = 1u << 30;
  constexpr int64_t kLn2Q56 = 0xB17217F7D1CF7A;
  const Real a = magnitude(x);
  const bool is_halved = a.significand >= kRootTwoQ31;
  const uint32_t m = a.significand >> (is_halved ? 2 : 1);
  const Real s = real(is_halved ? kOneQ30 - m : m - kOneQ30, 0) / real(m + kOneQ30, 0);
  const uint32_t square = fixed32(s * s, 32);
  uint32_t sum = 0;
  for (int32_t n = 11; n >= 1; n -= 2) sum = kOneQ31 / n + high_product(square, sum);

  const auto log_m = static_cast<int64_t>(fixed(s * real(sum, -30), 56));
  const int64_t result = (a.exponent + is_halved) * kLn2Q56 + (is_halved ? -log_m : log_m);
  return rounded(real(static_cast<uint64_t>(result < 0 ? -result : result), -56), result < 0);
}

inline f32 sin(f32 x) {
  using namespace gp_detail;
  if (isnan(x)) return quieted(x);
  if (isinf(x)) return kInvalid;
  if (is_tiny(x)) return x;
  const uint64_t angle = quarter_turns(magnitude(x));
  return sine(has_sign(x) ? 0 - angle : angle);
}

inline f32 cos(f32 x) {
  using namespace gp_detail;
  if (isnan(x)) return quieted(x);
  if (isinf(x)) return kInvalid;
  return is_tiny(x) ? kOne : sine(quarter_turns(magnitude(x)) + (uint64_t{1} << 62));
}

}  // namespace gp::math
