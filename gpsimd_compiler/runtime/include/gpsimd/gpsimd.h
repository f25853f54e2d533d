/* The C interface of the operator runtime. <gpsimd/gpsimd.hpp> wraps it for C++. */
#ifndef GPSIMD_GPSIMD_H
#define GPSIMD_GPSIMD_H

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
#endif

#define GP_NUM_CORES 8u
#define GP_PARTITIONS 128u
#define GP_PARTITION_STRIDE 0x40000u
#define GP_MAX_ARGS 8u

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

/* Tiles */

static inline const gp_tile *gp_in(const gp_call *call, uint32_t k) { return &call->in[k]; }

static inline const gp_tile *gp_out(const gp_call *call, uint32_t k) { return &call->out[k]; }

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

/* Cooperation. All cores must make the same calls in the same order, even those with no work. */

/* Publishes plain stores and finished copies, but not unfinished ones: wait for those first. */
void gp_barrier(gp_call *call);

/* The sum of `value` over lower-numbered cores. `total`, unless null, gets the sum over all. */
uint32_t gp_exscan_add_u32(gp_call *call, uint32_t value, uint32_t *total);

#ifdef __cplusplus
}
#endif

#endif
