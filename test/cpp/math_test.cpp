// gp::math against the host's double arithmetic. An argument sets the stride through all floats.
#include <algorithm>
#include <cmath>
#include <gpsimd/math.hpp>

#include "check.hpp"

namespace {

using gp::f32;

float as_float(f32 value) { return __builtin_bit_cast(float, value.bits); }
f32 as_f32(float value) { return f32::from_bits(__builtin_bit_cast(uint32_t, value)); }

double ulps_between(float found, double exact) {
  if (std::isnan(exact) || std::isnan(found)) {
    return std::isnan(exact) == std::isnan(found) ? 0 : 99;
  }
  if (std::signbit(found) != std::signbit(exact)) return 99;
  if (std::isinf(found) || std::isinf(exact)) return found == static_cast<float>(exact) ? 0 : 99;
  return std::fabs(found - exact) / std::ldexp(1, std::max(std::ilogb(exact), -126) - 23);
}

void check(const char *name, f32 (*function)(f32), double (*reference)(double), uint32_t stride) {
  double worst = 0;
  const auto check_at = [&](uint32_t bits) {
    const f32 x = f32::from_bits(bits);
    const double error = ulps_between(as_float(function(x)), reference(as_float(x)));
    CHECK_THAT(error <= 2, "for %s of %08x: %g ulp\n", name, bits, error);
    worst = std::max(worst, error);
  };
  const auto check_around = [&](uint32_t bits) {
    for (uint32_t near = bits - 16; near != bits + 16; ++near) {
      check_at(near);
      check_at(near ^ 0x80000000);
    }
  };
  for (uint64_t bits = 0; bits >> 32 == 0; bits += stride) check_at(static_cast<uint32_t>(bits));
  for (uint32_t exponent = 0; exponent < 256; ++exponent) check_around(exponent << 23);
  for (int turn = 1; turn < 1000; ++turn) check_around(as_f32(turn * std::acos(0.0)).bits);
  // Where results overflow, turn subnormal or vanish, and the float nearest a multiple of pi / 2.
  for (float x : {88.72284f, 87.33655f, 103.97208f, 11.0f, 1.4142135f, 16367173 * 0x1p72f}) {
    check_around(as_f32(x).bits);
  }
  printf("%s: %.3f ulp\n", name, worst);
}

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

// As a sigmoid, since 1 + tanh cancels even in double.
double gelu(double x) {
  if (x < -1000) return -0.0;
  return x * logistic(2 * std::sqrt(1 / std::acos(0.0)) * (x + 0.044715 * x * x * x));
}

void check_exact_functions() {
  for (uint64_t bits = 0; bits >> 32 == 0; bits += 1 << 15) {
    const f32 a = f32::from_bits(static_cast<uint32_t>(bits));
    const float x = as_float(a);
    CHECK(gp::math::isnan(a) == std::isnan(x) && gp::math::isinf(a) == std::isinf(x));
    CHECK(gp::math::copysign(GP_F32(-3), a).bits == as_f32(std::copysign(3.0f, x)).bits);
    int found = 1, expected = 0;
    const f32 fraction = gp::math::frexp(a, &found);
    CHECK(fraction.bits == (std::isfinite(x) ? as_f32(std::frexp(x, &expected)) : a).bits);
    CHECK(found == expected);
  }
}

}  // namespace

int main(int argc, char **argv) {
  const uint32_t stride = argc > 1 ? atoi(argv[1]) : 4099;
  check("exp", gp::math::exp, std::exp, stride);
  check("log", gp::math::log, std::log, stride);
  check("tanh", gp::math::tanh, std::tanh, stride);
  check("sin", gp::math::sin, std::sin, stride);
  check("cos", gp::math::cos, std::cos, stride);
  check("sigmoid", gp::math::sigmoid, logistic, stride);
  check("gelu", gp::math::gelu, gelu, stride);
  check("rsqrt", gp::math::rsqrt, [](double x) { return 1 / std::sqrt(x); }, stride);
  check_exact_functions();
}
