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

void check_one(uint32_t bits) {
#define CHECK_ONE(condition) CHECK_THAT(condition, "for %08x\n", bits)
  const f32 a = f32::from_bits(bits);
  const float x = as_float(bits);
  CHECK_ONE(a.is_nan() == std::isnan(x));
  CHECK_ONE((-a).bits == as_bits(-x) && gp::abs(a).bits == as_bits(std::fabs(x)));
  CHECK_ONE(gp::rint(a).bits == with_x86_nan(std::nearbyint(x), x, x));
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
    for (uint32_t b : edges) check_pair(a, b);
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
  check_constants_and_compound_forms();
}
