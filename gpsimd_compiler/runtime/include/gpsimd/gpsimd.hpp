// The C++ interface for operators, with the names of He and Cong (arXiv:2611.11820, Table 2).
// Freestanding C++17: the same source builds for the host and for Xtensa.
#pragma once

#include <gpsimd/gpsimd.h>

#include <gpsimd/f32.hpp>

namespace gp_detail {

// How a tile's elements lie in memory.
template <typename T>
struct Storage {
  using Type = T;
  static T load(Type stored) { return stored; }
  static Type store(T value) { return value; }
};

template <typename T>
struct FloatStorage {
  using Type = decltype(T::bits);
  static T load(Type stored) { return T::from_bits(stored); }
  static Type store(T value) { return value.bits; }
};

template <>
struct Storage<gp::f32> : FloatStorage<gp::f32> {};
template <>
struct Storage<gp::bf16> : FloatStorage<gp::bf16> {};
template <>
struct Storage<gp::f16> : FloatStorage<gp::f16> {};

constexpr uint32_t smaller(uint32_t a, uint32_t b) { return a < b ? a : b; }

constexpr uint32_t kWrongElementSize = 2;  // a bit of gp_call::status

}  // namespace gp_detail

namespace gp {

// The indices [lo, hi).
struct Range {
  uint32_t lo, hi;

  struct Iterator {
    uint32_t index;
    uint32_t operator*() const { return index; }
    void operator++() { ++index; }
    bool operator!=(Iterator other) const { return index != other.index; }
  };

  uint32_t size() const { return hi - lo; }
  Iterator begin() const { return {lo}; }
  Iterator end() const { return {hi}; }
};

// A range cut into consecutive ranges of at most `rows` indices.
class Blocks {
 public:
  struct Iterator {
    uint32_t lo, hi, rows;
    Range operator*() const { return {lo, lo + gp_detail::smaller(rows, hi - lo)}; }
    void operator++() { lo = (**this).hi; }
    bool operator!=(Iterator other) const { return lo != other.lo; }
  };

  Blocks(Range whole, uint32_t rows) : whole_(whole), rows_(rows == 0 ? 1 : rows) {}

  Iterator begin() const { return {whole_.lo, whole_.hi, rows_}; }
  Iterator end() const { return {whole_.hi, whole_.hi, rows_}; }

 private:
  Range whole_;
  uint32_t rows_;
};

// A typed view of SBUF. Partitions `p` count from the tile's first. Nothing is bounds-checked.
template <typename T>
class Tile {
 public:
  using S = typename gp_detail::Storage<T>::Type;

  explicit Tile(const gp_tile *desc) : desc_(desc) {}

  const gp_tile *desc() const { return desc_; }
  uint32_t partitions() const { return desc_->nparts; }
  uint32_t elems() const { return desc_->elems; }
  bool contiguous() const { return desc_->contiguous; }

  // Elements from a row's first to its last, gaps included. Wrong for negative steps.
  uint32_t span() const {
    if (contiguous()) return elems();
    uint32_t span = 1;
    for (uint32_t dim = 0; dim < desc_->ndims; ++dim) {
      span += (desc_->num[dim] - 1u) * static_cast<uint32_t>(desc_->step[dim]);
    }
    return span;
  }

  int32_t offset(uint32_t i) const { return gp_elem_offset(desc_, i); }
  volatile S *row(uint32_t p) const { return static_cast<volatile S *>(gp_row(desc_, p)); }
  volatile S *ptr(uint32_t p, uint32_t i) const { return row(p) + offset(i); }

  // One SBUF access each. A load stalls for about 300 cycles, so prefer Call::fetch.
  T load(uint32_t p, uint32_t i) const { return gp_detail::Storage<T>::load(*ptr(p, i)); }
  void store(uint32_t p, uint32_t i, T value) const {
    *ptr(p, i) = gp_detail::Storage<T>::store(value);
  }

 private:
  const gp_tile *desc_;
};

// A view of SBUF whose element type is known only when running. Values convert through f32.
class AnyTile {
 public:
  explicit AnyTile(const gp_tile *desc) : desc_(desc) {}

  const gp_tile *desc() const { return desc_; }
  gp_dtype dtype() const { return static_cast<gp_dtype>(desc_->dtype); }
  uint32_t partitions() const { return desc_->nparts; }
  uint32_t elems() const { return desc_->elems; }
  bool contiguous() const { return desc_->contiguous; }

  f32 load(uint32_t p, uint32_t i) const { return f32::from_bits(gp_ld_f32(desc_, p, i)); }
  void store(uint32_t p, uint32_t i, f32 value) const { gp_st_f32(desc_, p, i, value.bits); }

  uint32_t load_bits(uint32_t p, uint32_t i) const { return gp_ld_bits(desc_, p, i); }
  void store_bits(uint32_t p, uint32_t i, uint32_t bits) const { gp_st_bits(desc_, p, i, bits); }

 private:
  const gp_tile *desc_;
};

// `params` is the kernel's int32 [1, 16] input `gp_hbm`, which the runner fills.
inline bool hbm_mapped(Tile<int32_t> params) {
  return static_cast<uint32_t>(params.load(0, GP_HBM_MAGIC_WORD)) == GP_HBM_MAGIC;
}

// The start of the k-th mapped tensor, to load or copy from. Costs one SBUF load.
template <typename T>
volatile T *hbm_ptr(Tile<int32_t> params, uint32_t k) {
  return static_cast<volatile T *>(gp_hbm_at(static_cast<uint32_t>(params.load(0, k))));
}

// One core's handle on the running call.
class Call {
 public:
  explicit Call(gp_call *call) : call_(call) {}

  uint32_t core() const { return call_->core; }
  uint32_t ncores() const { return GP_NUM_CORES; }
  uint32_t exec() const { return call_->exec; }  // runs of this site since loading, from 1
  uint32_t n_in() const { return call_->site->n_in; }
  uint32_t n_out() const { return call_->site->n_out; }
  gp_call *raw() const { return call_; }

  // Sets bits of the call's status, and returns.
  void fail(uint32_t bit) const { call_->status |= bit; }

  // This core's share of [0, n). Late cores may get nothing.
  Range split(uint32_t n) const { return split_aligned(n, 1); }

  // The same, with every share starting at a multiple of `alignment` or at n.
  Range split_aligned(uint32_t n, uint32_t alignment) const {
    Range share;
    gp_split_aligned(call_, n, alignment, &share.lo, &share.hi);
    return share;
  }

  template <typename T>
  Range partitions(Tile<T> tile) const {
    return split(tile.partitions());
  }

  Range partitions(AnyTile tile) const { return split(tile.partitions()); }

  Blocks blocks(uint32_t n, uint32_t rows) const { return Blocks(split(n), rows); }

  template <typename T>
  Tile<T> in(uint32_t k) const {
    return typed<T>(gp_in(call_, k));
  }

  template <typename T>
  Tile<T> out(uint32_t k) const {
    return typed<T>(gp_out(call_, k));
  }

  AnyTile in_any(uint32_t k) const { return AnyTile(gp_in(call_, k)); }
  AnyTile out_any(uint32_t k) const { return AnyTile(gp_out(call_, k)); }

  // Copies partitions [p, p + n) into a dense array [n][tile.span()].
  template <typename T>
  GP_PASSES_BUFFER uint32_t fetch(Tile<T> tile, uint32_t p, uint32_t n,
                                  typename Tile<T>::S *local) const {
    const uint32_t bytes = tile.span() * sizeof *local;
    return dma_2d(local, tile.row(p), bytes, n, GP_PARTITION_STRIDE, static_cast<int32_t>(bytes));
  }

  // The reverse. It also overwrites the gaps of a strided tile, so fetch those first.
  template <typename T>
  GP_PASSES_BUFFER uint32_t flush(Tile<T> tile, uint32_t p, uint32_t n,
                                  const typename Tile<T>::S *local) const {
    const uint32_t bytes = tile.span() * sizeof *local;
    return dma_2d(tile.row(p), local, bytes, n, static_cast<int32_t>(bytes), GP_PARTITION_STRIDE);
  }

  GP_PASSES_BUFFER uint32_t dma(volatile void *dst, const volatile void *src,
                                uint32_t bytes) const {
    GP_CHECK_BUFFER(dst, bytes, 1, 0);
    GP_CHECK_BUFFER(src, bytes, 1, 0);
    return gp_dma_copy(dst, src, bytes);
  }

  // Pitches are in bytes. Mind the order: `dst` before `src`, but `src_pitch` before `dst_pitch`.
  GP_PASSES_BUFFER uint32_t dma_2d(volatile void *dst, const volatile void *src, uint32_t row_bytes,
                                   uint32_t nrows, int32_t src_pitch, int32_t dst_pitch) const {
    GP_CHECK_BUFFER(dst, row_bytes, nrows, dst_pitch);
    GP_CHECK_BUFFER(src, row_bytes, nrows, src_pitch);
    return gp_dma_2d(dst, src, row_bytes, nrows, src_pitch, dst_pitch);
  }

  void dma_wait(uint32_t ticket) const { gp_dma_wait(ticket); }
  void dma_wait_all() const { gp_dma_wait_all(); }

  void barrier() const { gp_barrier(call_); }

  uint32_t exscan_add(uint32_t value, uint32_t *total = nullptr) const {
    return gp_exscan_add_u32(call_, value, total);
  }

  uint32_t allreduce_add(uint32_t value) const { return gp_allreduce_add_u32(call_, value); }
  int32_t allreduce_max(int32_t value) const { return gp_allreduce_max_i32(call_, value); }
  int32_t allreduce_min(int32_t value) const { return gp_allreduce_min_i32(call_, value); }
  f32 allreduce_add(f32 a) const { return f32::from_bits(gp_allreduce_add_f32(call_, a.bits)); }
  f32 allreduce_max(f32 a) const { return f32::from_bits(gp_allreduce_max_f32(call_, a.bits)); }

  void lock() const { gp_lock(call_); }
  void unlock() const { gp_unlock(call_); }

  uint32_t atomic_add(volatile uint32_t *word, uint32_t value) const {
    return gp_atomic_add_u32(call_, word, value);
  }

  volatile uint32_t *shared(uint32_t *count = nullptr) const {
    return gp_shared_words(call_, count);
  }

 private:
  template <typename T>
  Tile<T> typed(const gp_tile *desc) const {
    if (desc->elem_bytes != sizeof(typename Tile<T>::S)) fail(gp_detail::kWrongElementSize);
    return Tile<T>(desc);
  }

  gp_call *call_;
};

}  // namespace gp
