// The n-gram hash, tuned by hand: the baseline for the generated operator.
//
// The arithmetic is the Barrett reduction of He and Cong (arXiv:2611.11820, section 3.1). The loops
// take one prime at a time over 16 unrolled tokens, so that its constants stay in registers, and
// copies overlap the arithmetic.
//
// Input 0: uint32 [128, 4 * rows], each token's window, newest id first.
// Input 1: uint32 [1, ...], the Constants below.
// Output 0: uint32 [128, 48 * rows], each token's row ids.
#include <gpsimd/gpsimd.hpp>

// The paper subtracts the prime up to three times.
#ifndef CORRECTIONS
#define CORRECTIONS 3
#endif

#if defined(__clang__)
#define UNROLL _Pragma("unroll")
#else
#define UNROLL
#endif

namespace {

constexpr uint32_t kLayers = 2, kWindow = 4, kHeads = 8;
constexpr uint32_t kNgrams = kLayers * (kWindow - 1);
constexpr uint32_t kColumns = kNgrams * kHeads;

constexpr uint32_t kPartitions = GP_PARTITIONS / GP_NUM_CORES;  // of one core
constexpr uint32_t kUnrolled = kPartitions;                     // divides every block's tokens
constexpr uint32_t kBlockRows = 4;                              // tokens of a partition per block
constexpr uint32_t kBlockTokens = kPartitions * kBlockRows;

struct Wide {
  uint32_t low, high;
};

struct Column {
  Wide mu;  // floor(2^64 / prime)
  uint32_t prime;
  uint32_t offset;
};

struct Constants {
  Wide multipliers[kLayers][kWindow];
  Column columns[kNgrams][kHeads];
};

using Window = uint32_t[kWindow];
using Ids = uint32_t[kColumns];

inline uint32_t mulhi(uint32_t a, uint32_t b) {
#if defined(__XTENSA__)
  uint32_t high;
  __asm__("muluh %0, %1, %2" : "=r"(high) : "r"(a), "r"(b));
  return high;
#else
  return static_cast<uint32_t>(uint64_t{a} * b >> 32);
#endif
}

// For v below 2^63.
inline uint32_t remainder(Wide v, Wide mu, uint32_t prime) {
  const uint64_t middle =
      uint64_t{v.low} * mu.high + uint64_t{v.high} * mu.low + mulhi(v.low, mu.low);
  const uint32_t quotient = v.high * mu.high + static_cast<uint32_t>(middle >> 32);
  uint32_t rest = v.low - quotient * prime;
  UNROLL
  for (int correction = 0; correction < CORRECTIONS; ++correction) {
    // `if (rest >= prime) rest -= prime`, as one MINU in place of a branch.
    const uint32_t less = rest - prime;
    rest = less < rest ? less : rest;
  }
  return rest;
}

// XORs one more id of each token's window into its rolling value.
inline void mix(const Window *windows, uint32_t lag, Wide multiplier, Wide *rolling) {
  UNROLL
  for (uint32_t token = 0; token < kUnrolled; ++token) {
    const uint32_t id = windows[token][lag];
    rolling[token].high ^= mulhi(id, multiplier.low) + id * multiplier.high;
    rolling[token].low ^= id * multiplier.low;
  }
}

// Not inlined, so that it has the whole register window to itself.
__attribute__((noinline)) void reduce(const Wide *rolling, const Column *columns, uint32_t *ids) {
  for (const Column *end = columns + kHeads; columns != end; ++columns, ++ids) {
    const Column column = *columns;
    UNROLL
    for (uint32_t token = 0; token < kUnrolled; ++token) {
      ids[token * kColumns] = remainder(rolling[token], column.mu, column.prime) + column.offset;
    }
  }
}

void hash_tokens(const Constants &constants, const Window *windows, Ids *ids) {
  for (uint32_t layer = 0; layer < kLayers; ++layer) {
    Wide rolling[kUnrolled] = {};
    for (uint32_t lag = 0; lag < kWindow; ++lag) {
      mix(windows, lag, constants.multipliers[layer][lag], rolling);
      if (lag == 0) continue;
      const uint32_t ngram = layer * (kWindow - 1) + lag - 1;
      reduce(rolling, constants.columns[ngram], &ids[0][ngram * kHeads]);
    }
  }
}

}  // namespace

GPSIMD_OP(ngram_hash) {
  gp::Call c(call);
  const auto all_windows = c.in<uint32_t>(0), all_ids = c.out<uint32_t>(0);
  const uint32_t rows = all_windows.elems() / kWindow, partition = c.core() * kPartitions;
  const auto rows_from = [&](uint32_t first) {
    return rows - first < kBlockRows ? rows - first : kBlockRows;
  };

  Constants constants;
  Window windows[2][kBlockTokens];
  Ids ids[2][kBlockTokens];
  const auto fetch = [&](uint32_t first, Window *local) {
    const uint32_t bytes = rows_from(first) * sizeof(Window);
    return c.dma_2d(local, all_windows.row(partition) + first * kWindow, bytes, kPartitions,
                    GP_PARTITION_STRIDE, static_cast<int32_t>(bytes));
  };

  c.dma(&constants, c.in<uint32_t>(1).row(0), sizeof constants);
  uint32_t fetched = fetch(0, windows[0]);
  for (uint32_t first = 0, side = 0; first < rows; first += kBlockRows, side ^= 1) {
    // Copies finish in order, so the last flush from this side is done too.
    c.dma_wait(fetched);
    if (first + kBlockRows < rows) fetched = fetch(first + kBlockRows, windows[side ^ 1]);

    for (uint32_t token = 0; token < rows_from(first) * kPartitions; token += kUnrolled) {
      hash_tokens(constants, windows[side] + token, ids[side] + token);
    }
    const uint32_t bytes = rows_from(first) * sizeof(Ids);
    c.dma_2d(all_ids.row(partition) + first * kColumns, ids[side], bytes, kPartitions,
             static_cast<int32_t>(bytes), GP_PARTITION_STRIDE);
  }
  c.dma_wait_all();
}
