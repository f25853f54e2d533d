/* IEEE binary32 on raw bits, for cores without a usable floating-point unit.
 *
 * Rounds to nearest, ties to even, and keeps subnormals. Results equal those of x86 SSE bit for
 * bit: a NaN operand comes back quieted, the first if there are two, and an invalid operation
 * gives 0xFFC00000.
 */
#ifndef GPSIMD_SOFTFLOAT_H
#define GPSIMD_SOFTFLOAT_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Lets the compiler hoist and share these calls, as it would arithmetic. */
#define SF_PURE __attribute__((const))

SF_PURE uint32_t sf_add(uint32_t a, uint32_t b);
SF_PURE uint32_t sf_sub(uint32_t a, uint32_t b);
SF_PURE uint32_t sf_mul(uint32_t a, uint32_t b);
SF_PURE uint32_t sf_div(uint32_t a, uint32_t b);
SF_PURE uint32_t sf_sqrt(uint32_t a);
SF_PURE uint32_t sf_fma(uint32_t a, uint32_t b, uint32_t c); /* a * b + c, rounded once */
SF_PURE uint32_t sf_ldexp(uint32_t a, int32_t exponent);

SF_PURE uint32_t sf_rint(uint32_t a);  /* ties to even */
SF_PURE uint32_t sf_round(uint32_t a); /* ties away from zero */
SF_PURE uint32_t sf_trunc(uint32_t a);
SF_PURE uint32_t sf_floor(uint32_t a);
SF_PURE uint32_t sf_ceil(uint32_t a);

SF_PURE uint32_t sf_from_i64(int64_t value);
SF_PURE uint32_t sf_from_i32(int32_t value);
SF_PURE uint32_t sf_from_u32(uint32_t value);

/* Truncates. NaN and overflow give INT32_MIN. */
SF_PURE int32_t sf_to_i32(uint32_t a);

/* Truncates to 64 bits and keeps the low 32. NaN and 64-bit overflow give 0. */
SF_PURE uint32_t sf_to_u32(uint32_t a);

/* Truncates. NaN and overflow give INT64_MIN. */
SF_PURE int64_t sf_to_i64(uint32_t a);

/* A NaN comes back quiet, with its sign and the top of its payload. */
SF_PURE uint32_t sf_from_f16(uint16_t half);
SF_PURE uint16_t sf_to_f16(uint32_t a);

#undef SF_PURE

static inline uint32_t sf_from_bf16(uint16_t half) { return (uint32_t)half << 16; }

/* A NaN becomes 0x7FC0 with its sign. */
static inline uint16_t sf_to_bf16(uint32_t a) {
  if ((a << 1) > 0xFF000000u) return (uint16_t)((a >> 16 & 0x8000u) | 0x7FC0u);
  return (uint16_t)((a + 0x7FFFu + (a >> 16 & 1)) >> 16);
}

static inline int sf_unordered(uint32_t a, uint32_t b) {
  return (a << 1) > 0xFF000000u || (b << 1) > 0xFF000000u;
}

static inline int sf_eq(uint32_t a, uint32_t b) {
  return a == b ? !sf_unordered(a, a) : ((a | b) << 1) == 0;
}

static inline int sf_lt(uint32_t a, uint32_t b) {
  if (sf_unordered(a, b)) return 0;
  if ((int32_t)a >= 0) return (int32_t)a < (int32_t)b;
  return a > b && ((a | b) << 1) != 0;
}

static inline int sf_le(uint32_t a, uint32_t b) { return !sf_unordered(a, b) && !sf_lt(b, a); }

/* Both give `b` if the operands are equal or either is NaN. */
static inline uint32_t sf_min(uint32_t a, uint32_t b) { return sf_lt(a, b) ? a : b; }
static inline uint32_t sf_max(uint32_t a, uint32_t b) { return sf_lt(b, a) ? a : b; }

#ifdef __cplusplus
}
#endif

#endif
