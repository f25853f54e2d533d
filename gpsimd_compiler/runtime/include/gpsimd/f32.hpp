// gp::f32: IEEE binary32 in software. Hardware floating point hangs a trn3 GPSIMD core.
#pragma once

#include <gpsimd/softfloat.h>

namespace gp {

struct f32 {
  uint32_t bits;

  f32() = default;
  explicit f32(int32_t value) : bits(sf_from_i32(value)) {}
  explicit f32(uint32_t value) : bits(sf_from_u32(value)) {}

  static constexpr f32 from_bits(uint32_t bits) { return f32(bits, Raw{}); }
  static f32 from_int(int32_t value) { return f32(value); }

  constexpr bool is_nan() const { return (bits << 1) > 0xFF000000u; }
  int32_t to_i32() const { return sf_to_i32(bits); }
  uint32_t to_u32() const { return sf_to_u32(bits); }

  constexpr f32 operator-() const { return from_bits(bits ^ 0x80000000u); }

  friend f32 operator+(f32 a, f32 b) { return from_bits(sf_add(a.bits, b.bits)); }
  friend f32 operator-(f32 a, f32 b) { return from_bits(sf_sub(a.bits, b.bits)); }
  friend f32 operator*(f32 a, f32 b) { return from_bits(sf_mul(a.bits, b.bits)); }
  friend f32 operator/(f32 a, f32 b) { return from_bits(sf_div(a.bits, b.bits)); }

  f32 &operator+=(f32 other) { return *this = *this + other; }
  f32 &operator-=(f32 other) { return *this = *this - other; }
  f32 &operator*=(f32 other) { return *this = *this * other; }
  f32 &operator/=(f32 other) { return *this = *this / other; }

  friend bool operator==(f32 a, f32 b) { return sf_eq(a.bits, b.bits); }
  friend bool operator!=(f32 a, f32 b) { return !sf_eq(a.bits, b.bits); }
  friend bool operator<(f32 a, f32 b) { return sf_lt(a.bits, b.bits); }
  friend bool operator<=(f32 a, f32 b) { return sf_le(a.bits, b.bits); }
  friend bool operator>(f32 a, f32 b) { return sf_lt(b.bits, a.bits); }
  friend bool operator>=(f32 a, f32 b) { return sf_le(b.bits, a.bits); }

 private:
  struct Raw {};
  constexpr f32(uint32_t raw, Raw) : bits(raw) {}
};

constexpr f32 abs(f32 a) { return f32::from_bits(a.bits & 0x7FFFFFFFu); }

// The nearest integer, ties to even.
inline f32 rint(f32 a) { return f32::from_bits(sf_rint(a.bits)); }

// The nearest integer, ties away from zero.
inline f32 round(f32 a) { return f32::from_bits(sf_round(a.bits)); }

inline f32 trunc(f32 a) { return f32::from_bits(sf_trunc(a.bits)); }
inline f32 floor(f32 a) { return f32::from_bits(sf_floor(a.bits)); }
inline f32 ceil(f32 a) { return f32::from_bits(sf_ceil(a.bits)); }
inline f32 sqrt(f32 a) { return f32::from_bits(sf_sqrt(a.bits)); }
inline f32 ldexp(f32 a, int32_t exponent) { return f32::from_bits(sf_ldexp(a.bits, exponent)); }

// a * b + c, rounded once.
inline f32 fma(f32 a, f32 b, f32 c) { return f32::from_bits(sf_fma(a.bits, b.bits, c.bits)); }

// Both give `b` if the operands are equal or either is NaN.
inline f32 min(f32 a, f32 b) { return f32::from_bits(sf_min(a.bits, b.bits)); }
inline f32 max(f32 a, f32 b) { return f32::from_bits(sf_max(a.bits, b.bits)); }

// These two only store: compute in f32. Converting to them rounds to nearest, ties to even.

struct bf16 {
  uint16_t bits;

  bf16() = default;
  bf16(f32 value) : bits(sf_to_bf16(value.bits)) {}
  operator f32() const { return f32::from_bits(sf_from_bf16(bits)); }

  static bf16 from_bits(uint16_t bits) {
    bf16 value;
    value.bits = bits;
    return value;
  }
};

struct f16 {
  uint16_t bits;

  f16() = default;
  f16(f32 value) : bits(sf_to_f16(value.bits)) {}
  operator f32() const { return f32::from_bits(sf_from_f16(bits)); }

  static f16 from_bits(uint16_t bits) {
    f16 value;
    value.bits = bits;
    return value;
  }
};

}  // namespace gp

namespace gp_detail {
template <uint32_t Bits>
inline constexpr uint32_t constant = Bits;
}

// A gp::f32 constant. Passing through a template argument keeps `float` out of the object code.
#define GP_F32(x) \
  (::gp::f32::from_bits(::gp_detail::constant<__builtin_bit_cast(uint32_t, static_cast<float>(x))>))
