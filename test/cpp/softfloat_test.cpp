// gp::f32 against the host's IEEE arithmetic, bit for bit.
#include <cmath>
#include <gpsimd/gpsimd.hpp>
#include <random>
#include <vector>

#include "check.hpp"

namespace {

using gp::f32;

constexpr uint32_t kQuiet = 0x00400000, kInvalid = 0xFFC00000;

float as_float(uint32_t bits) { return __builtin_bit_cast(float, bits); }
uint32_t as_bits(float value) { return __builtin_bit_cast(uint32_t, value); }

// IEEE leaves a NaN's bits open, and compilers may swap operands, so x86's rule is spelled out.
uint32_t with_x86_nan(float result, float x, float y) {
  if (!std::isnan(result)) return as_bits(result);
  if (std::isnan(x)) return as_bits(x) | kQuiet;
  return std::isnan(y) ? as_bits(y) | kQuiet : kInvalid;
}

// A bit for each. Not inlined, or GCC 12 threads jumps through them and gets NaN wrong.
template <typename T>
__attribute__((noinline)) int comparisons(T a, T b) {
  return (a == b) | (a != b) << 1 | (a < b) << 2 | (a <= b) << 3 | (a > b) << 4 | (a >= b) << 5;
}

void check_pair(uint32_t a_bits, uint32_t b_bits) {
#define CHECK_PAIR(condition) CHECK_THAT(condition, "for %08x, %08x\n", a_bits, b_bits)
  const f32 a = f32::from_bits(a_bits), b = f32::from_bits(b_bits);
  const float x = as_float(a_bits), y = as_float(b_bits);
  CHECK_PAIR((a + b).bits == with_x86_nan(x + y, x, y));
  CHECK_PAIR((a - b).bits == with_x86_nan(x - y, x, y));
  CHECK_PAIR((a * b).bits == with_x86_nan(x * y, x, y));
  CHECK_PAIR((a / b).bits == with_x86_nan(x / y, x, y));
  CHECK_PAIR(comparisons(a, b) == comparisons(x, y));
  CHECK_PAIR(gp::min(a, b).bits == (x < y ? a_bits : b_bits));
  CHECK_PAIR(gp::max(a, b).bits == (x > y ? a_bits : b_bits));
}

void check_fma(uint32_t a, uint32_t b, uint32_t c) {
  const float x = as_float(a), y = as_float(b), z = as_float(c);
  const uint32_t expected = with_x86_nan(std::fma(x, y, z), x, std::isnan(y) ? y : z);
  const f32 found = gp::fma(f32::from_bits(a), f32::from_bits(b), f32::from_bits(c));
  CHECK_THAT(found.bits == expected, "for %08x, %08x, %08x\n", a, b, c);
}

void check_with_integer(uint32_t bits, int64_t integer) {
  const float x = as_float(bits);
  const auto power = static_cast<int32_t>(integer);
  const f32 scaled = gp::ldexp(f32::from_bits(bits), power);
  CHECK_THAT(scaled.bits == with_x86_nan(std::ldexp(x, power), x, x), "for %08x, %d\n", bits,
             power);
  CHECK(sf_from_i64(integer) == as_bits(static_cast<float>(integer)));
}

// Rounds a number to a format with fewer bits, by way of double, which holds every step exactly.
float narrowed(float x, int fraction_bits, int least_exponent, float greatest) {
  if (x == 0 || std::isinf(x)) return x;
  const double unit = std::ldexp(1, std::max(std::ilogb(x), least_exponent) - fraction_bits);
  const double result = std::nearbyint(x / unit) * unit;
  return static_cast<float>(std::fabs(result) > greatest ? result * INFINITY : result);
}

void check_narrowing(uint32_t bits) {
  const f32 a = f32::from_bits(bits);
  const gp::bf16 brain = a;
  const gp::f16 half = a;
  const uint32_t sign = bits >> 16 & 0x8000;
  if (a.is_nan()) {
    CHECK(brain.bits == (sign | 0x7FC0) && half.bits == (sign | 0x7E00 | (bits >> 13 & 0x3FF)));
    return;
  }
  CHECK_THAT(f32(brain).bits == as_bits(narrowed(as_float(bits), 7, -126, 0x1.FEp127f)) &&
                 f32(half).bits == as_bits(narrowed(as_float(bits), 10, -14, 65504)),
             "for %08x\n", bits);
}

// Every 16-bit value, and the floats around the tie that follows it.
void check_halves() {
  for (uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
    const uint32_t brain = f32(gp::bf16::from_bits(bits)).bits;
    const uint32_t half = f32(gp::f16::from_bits(bits)).bits;
    const int exponent = bits >> 10 & 31, fraction = bits & 0x3FF;
    const float unit = std::ldexp(1, std::max(exponent, 1) - 25);
    const float size = (exponent == 0 ? fraction : fraction + 1024) * unit;
    const uint32_t special = 0x7F800000 | fraction << 13 | (fraction != 0 ? kQuiet : 0);
    CHECK(half == (bits >> 15 << 31 | (exponent == 31 ? special : as_bits(size))));
    CHECK(brain == bits << 16);
    const uint32_t tie = bits >> 15 << 31 | as_bits(size + unit / 2);
    for (uint32_t near : {-1, 0, 1}) {
      for (uint32_t value : {half, tie, brain + 0x8000}) check_narrowing(value + near);
    }
  }
}

void check_one(uint32_t bits) {
#define CHECK_ONE(condition) CHECK_THAT(condition, "for %08x\n", bits)
  const f32 a = f32::from_bits(bits);
  const float x = as_float(bits);
  CHECK_ONE(a.is_nan() == std::isnan(x));
  CHECK_ONE((-a).bits == as_bits(-x) && gp::abs(a).bits == as_bits(std::fabs(x)));
  CHECK_ONE(gp::rint(a).bits == with_x86_nan(std::nearbyint(x), x, x));
  CHECK_ONE(gp::round(a).bits == with_x86_nan(std::round(x), x, x));
  CHECK_ONE(gp::trunc(a).bits == with_x86_nan(std::trunc(x), x, x));
  CHECK_ONE(gp::floor(a).bits == with_x86_nan(std::floor(x), x, x));
  CHECK_ONE(gp::ceil(a).bits == with_x86_nan(std::ceil(x), x, x));
  CHECK_ONE(gp::sqrt(a).bits == with_x86_nan(std::sqrt(x), x, x));
  CHECK_ONE(sf_to_i64(bits) == (std::fabs(x) < 0x1p63f ? static_cast<int64_t>(x) : INT64_MIN));
  check_narrowing(bits);
  CHECK_ONE(a.to_i32() == (std::fabs(x) < 0x1p31f ? static_cast<int32_t>(x) : INT32_MIN));
  const int64_t wide = std::fabs(x) < 0x1p63f ? static_cast<int64_t>(x) : 0;
  CHECK_ONE(a.to_u32() == static_cast<uint32_t>(wide));

  const auto integer = static_cast<int32_t>(bits);
  CHECK_ONE(f32(bits).bits == as_bits(static_cast<float>(bits)));
  CHECK_ONE(f32(integer).bits == as_bits(static_cast<float>(integer)));
  CHECK_ONE(f32::from_int(integer).bits == f32(integer).bits);
}

void check_edge_cases() {
  std::vector<uint32_t> edges;
  for (uint32_t sign : {0u, 1u}) {
    for (uint32_t exponent : {0, 1, 2, 23, 24, 25, 63, 64, 102, 103, 104, 125, 126, 127, 128, 149,
                              150, 151, 157, 158, 159, 189, 190, 191, 253, 254, 255}) {
      for (uint32_t fraction : {0, 1, 2, 3, 0x80, 0x180, 0x200000, 0x3FFFFF, 0x400000, 0x400001,
                                0x555555, 0x7FFFFE, 0x7FFFFF}) {
        edges.push_back(sign << 31 | exponent << 23 | fraction);
      }
    }
  }
  for (uint32_t a : edges) {
    check_one(a);
    for (int64_t power = -300; power <= 300; ++power) check_with_integer(a, power);
    for (int64_t far : {INT64_MIN, INT64_MAX, int64_t{INT32_MIN}, int64_t{INT32_MAX}}) {
      check_with_integer(a, far);
    }
    for (uint32_t b : edges) {
      check_pair(a, b);
      const uint32_t product = as_bits(as_float(a) * as_float(b));
      for (uint32_t c : {0u, 0x80000000, 1u, 0x7F800000u, 0xFF800001, 0xFF7FFFFF, a, product}) {
        check_fma(a, b, c);
      }
      check_fma(a, b, product ^ 0x80000000);
    }
  }
}

void check_random_values() {
  std::mt19937 engine(1);
  const auto random = [&] { return static_cast<uint32_t>(engine()); };
  for (int trial = 0; trial < 1'000'000; ++trial) {
    const uint32_t a = random(), b = random();
    check_one(a);
    check_one(a >> b % 32);
    check_one(a & ~0u << b % 24);
    check_pair(a, b);
    // Close values cancel, and short significands give ties.
    check_pair(a, (a + (b >> random() % 32)) ^ random() << 31);
    check_pair(a & ~0u << random() % 24, (a ^ b >> 4) & ~0u << random() % 24);
    check_pair(a & 0x80FFFFFF, b & 0xC3FFFFFF);

    const uint32_t product = as_bits(as_float(a) * as_float(b));
    check_fma(a, b, random());
    check_fma(a, b, (product + (random() >> random() % 32)) ^ random() << 31);
    check_fma(a & ~0u << 11, b & ~0u << 12, (product - (random() >> 2)) ^ random() << 31);
    check_with_integer(a, static_cast<int32_t>(b) % 300);
    const auto wide = static_cast<int64_t>((uint64_t{a} << 32 | b) & ~uint64_t{0} << b % 48);
    check_with_integer(a, wide >> random() % 64);
  }
}

void check_constants_and_compound_forms() {
  static_assert(GP_F32(1.5).bits == 0x3FC00000 && GP_F32(-0.1f).bits == 0xBDCCCCCD);
  f32 value = GP_F32(7);
  value += GP_F32(2);
  value -= GP_F32(3);
  value *= GP_F32(5);
  value /= GP_F32(4);
  CHECK(value == GP_F32(7.5));
}

}  // namespace

int main() {
  check_edge_cases();
  check_random_values();
  check_halves();
  check_constants_and_compound_forms();
}
