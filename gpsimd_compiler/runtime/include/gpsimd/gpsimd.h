/* The C interface of the operator runtime. <gpsimd/gpsimd.hpp> wraps it for C++. */
#ifndef GPSIMD_GPSIMD_H
#define GPSIMD_GPSIMD_H

#include <gpsimd/printf.h>
#include <gpsimd/records.h>
#include <gpsimd/softfloat.h>
#include <stddef.h>
#include <stdint.h>

#if __STDC_HOSTED__
#include <string.h>
#endif

#ifdef __cplusplus
#define GPSIMD_OP(name) extern "C" void name(gp_call *call)
extern "C" {
#else
#define GPSIMD_OP(name) void name(gp_call *call)
#endif

#if !__STDC_HOSTED__
void *memcpy(void *dst, const void *src, size_t bytes);
void *memmove(void *dst, const void *src, size_t bytes);
void *memset(void *dst, int value, size_t bytes);
int memcmp(const void *left, const void *right, size_t bytes);
size_t strlen(const char *text);
#endif

#define GP_NUM_CORES 8u
#define GP_PARTITIONS 128u
#define GP_PARTITION_STRIDE 0x40000u
#define GP_MAX_ARGS 8u

/* The part of the scratch tile that the runtime leaves to the operator. */
#define GP_SHARED_FIRST_WORD 64u
#define GP_SHARED_WORDS 192u

/* Mapped HBM tensors lie from this core address to the end of the 32-bit address space. */
#define GP_HBM_START 0xE0000000u
#define GP_HBM_TENSORS 14u
/* The last word of the table of their addresses, once a runner has filled it. */
#define GP_HBM_MAGIC 0x48424D31u
#define GP_HBM_MAGIC_WORD 15u

#if defined(__XTENSA__)
#define GP_SBUF_WINDOW 0xD0000000u
#define GP_HBM_WINDOW GP_HBM_START
#else
/* A host process cannot count on a fixed address: AddressSanitizer owns the device's. */
extern uintptr_t gp_host_sbuf_window, gp_host_hbm_window;
#define GP_SBUF_WINDOW gp_host_sbuf_window
#define GP_HBM_WINDOW gp_host_hbm_window
#endif

/* Numbered as in a NEFF. */
typedef enum gp_dtype {
  GP_INT8 = 2,
  GP_UINT8 = 3,
  GP_INT16 = 4,
  GP_UINT16 = 5,
  GP_BF16 = 6,
  GP_FP16 = 7,
  GP_INT32 = 8,
  GP_UINT32 = 9,
  GP_FP32 = 10
} gp_dtype;

/* A view of SBUF. Dimensions are innermost first, in elements; unused ones have step 0, num 1. */
typedef struct gp_tile {
  uint32_t part0;
  uint32_t nparts;
  uint32_t offset; /* bytes into a partition */
  uint32_t elems;  /* per partition */
  uint8_t dtype;
  uint8_t elem_bytes;
  uint8_t ndims;
  uint8_t contiguous; /* one dimension, of step 1 */
  int16_t step[3];
  uint16_t num[3];
} gp_tile;

/* A call site. From `first_tile` on, the tile table lists its inputs, outputs and scratch. */
typedef struct gp_site {
  uint16_t site;
  uint16_t n_in;
  uint16_t n_out;
  uint16_t first_tile;
} gp_site;

/* One core's state during one call. */
typedef struct gp_call {
  const gp_site *site;
  const gp_tile *in;
  const gp_tile *out;
  const gp_tile *scratch;
  uint32_t core;
  uint32_t ncores;
  uint32_t exec;
  uint32_t barrier_gen;
  uint32_t status;
} gp_call;

typedef void (*gp_op_fn)(gp_call *call);

/* The core */

#if defined(__XTENSA__)
static inline uint32_t gp_core_id(void) {
  uint32_t id;
  __asm__("rsr %0, prid" : "=r"(id));
  return id & 0xFF;
}

static inline uint32_t gp_cycles(void) {
  uint32_t cycles;
  __asm__ volatile("rsr %0, ccount" : "=r"(cycles));
  return cycles;
}

static inline void gp_memw(void) { __asm__ volatile("memw" : : : "memory"); }
#else
uint32_t gp_core_id(void);

/* The host has no model of time: this only rises, by one for each reading. */
uint32_t gp_cycles(void);

static inline void gp_memw(void) { __asm__ volatile("" : : : "memory"); }
#endif

/* Checks that only the host makes, so that they cost a core nothing. The size of an array is known
   only where it is declared, so whatever passes its address on must be inlined. */
#if defined(__XTENSA__)
#define GP_CHECK_TILE(role, k, count) (void)0
#define GP_CHECK_BUFFER(buffer, row_bytes, nrows, pitch) (void)0
#define GP_PASSES_BUFFER
#else
void gp_host_check_tile(const char *role, uint32_t k, uint32_t count);
void gp_host_check_buffer(size_t room, uint32_t row_bytes, uint32_t nrows, int32_t pitch);
#define GP_CHECK_TILE gp_host_check_tile
#define GP_CHECK_BUFFER(buffer, row_bytes, nrows, pitch) \
  gp_host_check_buffer(__builtin_object_size((const void *)(buffer), 0), row_bytes, nrows, pitch)
#define GP_PASSES_BUFFER __attribute__((always_inline))
#endif

/* This core's share [*lo, *hi) of [0, n), which starts at a multiple of `alignment` or at n. */
static inline void gp_split_aligned(const gp_call *call, uint32_t n, uint32_t alignment,
                                    uint32_t *lo, uint32_t *hi) {
  const uint32_t units = (n + alignment - 1) / alignment;
  const uint32_t share = (units + GP_NUM_CORES - 1) / GP_NUM_CORES * alignment;
  const uint32_t first = call->core * share < n ? call->core * share : n;
  *lo = first;
  *hi = first + share < n ? first + share : n;
}

static inline void gp_split(const gp_call *call, uint32_t n, uint32_t *lo, uint32_t *hi) {
  gp_split_aligned(call, n, 1, lo, hi);
}

/* Tiles */

static inline const gp_tile *gp_in(const gp_call *call, uint32_t k) {
  GP_CHECK_TILE("input", k, call->site->n_in);
  return &call->in[k];
}

static inline const gp_tile *gp_out(const gp_call *call, uint32_t k) {
  GP_CHECK_TILE("output", k, call->site->n_out);
  return &call->out[k];
}

static inline uintptr_t gp_row_addr(const gp_tile *tile, uint32_t p) {
  return GP_SBUF_WINDOW + (tile->part0 + p) * GP_PARTITION_STRIDE + tile->offset;
}

static inline volatile void *gp_row(const gp_tile *tile, uint32_t p) {
  return (volatile void *)gp_row_addr(tile, p);
}

/* Where element `i` of a partition lies, in elements from the start of its row. */
static inline int32_t gp_elem_offset(const gp_tile *tile, uint32_t i) {
  if (tile->contiguous) return (int32_t)i;
  int32_t offset = 0;
  for (uint32_t dim = 0; dim < tile->ndims; ++dim) {
    offset += (int32_t)(i % tile->num[dim]) * tile->step[dim];
    i /= tile->num[dim];
  }
  return offset;
}

/* gp_ld_i32(tile, p, i), gp_st_u8(tile, p, i, value) and so on: one SBUF access each. */
#define GP_DEFINE_ACCESS(suffix, type)                                                         \
  static inline type gp_ld_##suffix(const gp_tile *tile, uint32_t p, uint32_t i) {             \
    return ((volatile type *)gp_row(tile, p))[gp_elem_offset(tile, i)];                        \
  }                                                                                            \
  static inline void gp_st_##suffix(const gp_tile *tile, uint32_t p, uint32_t i, type value) { \
    ((volatile type *)gp_row(tile, p))[gp_elem_offset(tile, i)] = value;                       \
  }
GP_DEFINE_ACCESS(i8, int8_t)
GP_DEFINE_ACCESS(u8, uint8_t)
GP_DEFINE_ACCESS(i16, int16_t)
GP_DEFINE_ACCESS(u16, uint16_t)
GP_DEFINE_ACCESS(i32, int32_t)
GP_DEFINE_ACCESS(u32, uint32_t)
#undef GP_DEFINE_ACCESS

/* An element of any type, zero-extended. */
static inline uint32_t gp_ld_bits(const gp_tile *tile, uint32_t p, uint32_t i) {
  if (tile->elem_bytes == 4) return gp_ld_u32(tile, p, i);
  return tile->elem_bytes == 2 ? gp_ld_u16(tile, p, i) : gp_ld_u8(tile, p, i);
}

static inline void gp_st_bits(const gp_tile *tile, uint32_t p, uint32_t i, uint32_t bits) {
  if (tile->elem_bytes == 4) {
    gp_st_u32(tile, p, i, bits);
  } else if (tile->elem_bytes == 2) {
    gp_st_u16(tile, p, i, (uint16_t)bits);
  } else {
    gp_st_u8(tile, p, i, (uint8_t)bits);
  }
}

/* An element of any type, as the bits of a binary32. */
static inline uint32_t gp_ld_f32(const gp_tile *tile, uint32_t p, uint32_t i) {
  const uint32_t bits = gp_ld_bits(tile, p, i);
  switch (tile->dtype) {
    case GP_FP32: return bits;
    case GP_BF16: return sf_from_bf16((uint16_t)bits);
    case GP_FP16: return sf_from_f16((uint16_t)bits);
    case GP_INT8: return sf_from_i32((int8_t)bits);
    case GP_INT16: return sf_from_i32((int16_t)bits);
    case GP_INT32: return sf_from_i32((int32_t)bits);
    default: return sf_from_u32(bits);
  }
}

/* Integers are truncated, and keep their low bits. */
static inline void gp_st_f32(const gp_tile *tile, uint32_t p, uint32_t i, uint32_t value) {
  switch (tile->dtype) {
    case GP_FP32: break;
    case GP_BF16: value = sf_to_bf16(value); break;
    case GP_FP16: value = sf_to_f16(value); break;
    case GP_UINT32: value = sf_to_u32(value); break;
    default: value = (uint32_t)sf_to_i32(value);
  }
  gp_st_bits(tile, p, i, value);
}

/* HBM */

/* The pointer for a core address from the table of mapped tensors. */
static inline volatile void *gp_hbm_at(uint32_t address) {
  if (address < GP_HBM_START) return (volatile void *)(uintptr_t)address;
  return (volatile void *)(GP_HBM_WINDOW + (address - GP_HBM_START));
}

/* Copies. Each core has one channel, which works in order. A copy returns a ticket, from 1 up. */

uint32_t gp_dma_2d(volatile void *dst, const volatile void *src, uint32_t row_bytes,
                   uint32_t nrows, int32_t src_pitch, int32_t dst_pitch);

static inline uint32_t gp_dma_copy(volatile void *dst, const volatile void *src, uint32_t bytes) {
  return gp_dma_2d(dst, src, bytes, 1, 0, 0);
}

/* Returns once that copy, and so every earlier one, is done. */
void gp_dma_wait(uint32_t ticket);
void gp_dma_wait_all(void);

/* The channel's STATUS register. A simulated copy ends only in a wait, so do not poll this. */
uint32_t gp_dma_status(void);

/* Cooperation. All cores must make the same calls in the same order, even those with no work. */

/* Publishes plain stores and finished copies, but not unfinished ones: wait for those first. */
void gp_barrier(gp_call *call);

/* The sum of `value` over lower-numbered cores. `total`, unless null, gets the sum over all. */
uint32_t gp_exscan_add_u32(gp_call *call, uint32_t value, uint32_t *total);

/* Each is also a barrier. Floats are binary32 bits, and are folded from core 0 to core 7. */
uint32_t gp_allreduce_add_u32(gp_call *call, uint32_t value);
uint32_t gp_allreduce_max_u32(gp_call *call, uint32_t value);
int32_t gp_allreduce_max_i32(gp_call *call, int32_t value);
int32_t gp_allreduce_min_i32(gp_call *call, int32_t value);
uint32_t gp_allreduce_add_f32(gp_call *call, uint32_t value);
uint32_t gp_allreduce_max_f32(gp_call *call, uint32_t value);

/* The call's one lock, which is not re-entrant. Any core may take it, at any time. */
void gp_lock(gp_call *call);
void gp_unlock(gp_call *call);

/* Adds to a word of SBUF under the lock, and returns its old value. */
static inline uint32_t gp_atomic_add_u32(gp_call *call, volatile uint32_t *word, uint32_t value) {
  gp_lock(call);
  const uint32_t old = *word;
  *word = old + value;
  gp_unlock(call);
  return old;
}

/* Words of SBUF that are zero at the start of every call. `count`, unless null, gets how many. */
static inline volatile uint32_t *gp_shared_words(const gp_call *call, uint32_t *count) {
  if (count) *count = GP_SHARED_WORDS;
  return (volatile uint32_t *)gp_row(call->scratch, 0) + GP_SHARED_FIRST_WORD;
}

/* Diagnostics */

/* Sets a word of this core's receipt. Indices from 4 up are ignored. */
static inline void gp_receipt_user(uint32_t index, uint32_t value) {
  if (index < GP_RECEIPT_USER_WORDS) gp_receipt.user[index] = value;
}

#ifdef __cplusplus
}
#endif

#endif
