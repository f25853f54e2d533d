// Plain operators, written after those that He and Cong (arXiv:2611.11820) timed on a trn3.
// None is tuned. Some write what a loop took, by the cycle counter, to their last output.
#include <gpsimd/gpsimd.hpp>

namespace {

uint32_t cycles() {
  uint32_t now;
  __asm__ volatile("rsr %0, ccount" : "=r"(now) : : "memory");
  return now;
}

uint32_t mulhi(uint32_t a, uint32_t b) {
  uint32_t high;
  __asm__("muluh %0, %1, %2" : "=r"(high) : "r"(a), "r"(b));
  return high;
}

void report(const gp::Call &c, uint32_t taken) {
  c.out<uint32_t>(c.n_out() - 1).store(c.core(), 0, taken);
}

// Applies `f` to 256 pairs.
template <typename F>
void time_soft_float(gp_call *call, F f) {
  gp::Call c(call);
  uint32_t words[512];
  c.dma_wait(c.fetch(c.in<uint32_t>(0), c.core(), 1, words));
  const uint32_t start = cycles();
  for (uint32_t i = 0; i < 512; i += 2) {
    words[i] = f(gp::f32::from_bits(words[i]), gp::f32::from_bits(words[i + 1])).bits;
  }
  report(c, cycles() - start);
}

}  // namespace

GPSIMD_OP(tiny_copy) {
  gp::Call c(call);
  const gp::Range share = c.split(128);
  uint32_t words[16 * 4];
  c.dma_wait(c.fetch(c.in<uint32_t>(0), share.lo, share.size(), words));
  c.dma_wait(c.flush(c.out<uint32_t>(0), share.lo, share.size(), words));
}

GPSIMD_OP(one_copy) {
  gp::Call c(call);
  const auto tile = c.in<uint32_t>(0);
  const auto row = tile.row(c.core());
  const uint32_t bytes = 4 * tile.elems();
  uint32_t words[1024];
  const uint32_t start = cycles();
  c.dma_wait(c.dma(words, row, bytes));
  report(c, cycles() - start);
}

GPSIMD_OP(barrier) {
  gp::Call c(call);
  const uint32_t start = cycles();
  c.barrier();
  report(c, cycles() - start);
}

GPSIMD_OP(soft_add) { time_soft_float(call, [](gp::f32 a, gp::f32 b) { return a + b; }); }
GPSIMD_OP(soft_multiply) { time_soft_float(call, [](gp::f32 a, gp::f32 b) { return a * b; }); }
GPSIMD_OP(soft_divide) { time_soft_float(call, [](gp::f32 a, gp::f32 b) { return a / b; }); }

// Section 2.2.
GPSIMD_OP(add) {
  gp::Call c(call);
  const auto a = c.in<uint32_t>(0), b = c.in<uint32_t>(1), sum = c.out<uint32_t>(0);
  const uint32_t n = sum.elems();
  uint32_t la[4096], lb[4096], taken = 0;
  for (gp::Range block : c.blocks(sum.partitions(), 4096 / n)) {
    c.fetch(a, block.lo, block.size(), la);
    c.dma_wait(c.fetch(b, block.lo, block.size(), lb));
    const uint32_t start = cycles();
    for (uint32_t k = 0; k < block.size() * n; ++k) la[k] += lb[k];
    taken += cycles() - start;
    c.dma_wait(c.flush(sum, block.lo, block.size(), la));
  }
  report(c, taken);
}

// Section 3.1: one token at a time, and no copy overlaps the arithmetic. The inputs are windows of
// 4 ids, 2 x 4 multipliers of two words, and 48 columns of mu (two words), prime and offset.
GPSIMD_OP(hash) {
  gp::Call c(call);
  const auto all_windows = c.in<uint32_t>(0), all_ids = c.out<uint32_t>(0);
  const uint32_t rows = all_windows.elems() / 4;
  uint32_t multipliers[2][4][2], columns[48][4], windows[256][4], ids[256][48];
  c.fetch(c.in<uint32_t>(1), 0, 1, &multipliers[0][0][0]);
  c.fetch(c.in<uint32_t>(2), 0, 1, &columns[0][0]);
  for (gp::Range block : c.blocks(all_windows.partitions(), 256 / rows)) {
    c.dma_wait(c.fetch(all_windows, block.lo, block.size(), &windows[0][0]));
    for (uint32_t token = 0; token < block.size() * rows; ++token) {
      for (uint32_t layer = 0; layer < 2; ++layer) {
        uint32_t hi = 0, lo = 0;
        for (uint32_t lag = 0; lag < 4; ++lag) {
          const uint32_t id = windows[token][lag], *m = multipliers[layer][lag];
          hi ^= mulhi(id, m[0]) + id * m[1];
          lo ^= id * m[0];
          for (uint32_t head = 0; lag != 0 && head < 8; ++head) {
            const uint32_t column = (layer * 3 + lag - 1) * 8 + head;
            const uint32_t mul = columns[column][0], muh = columns[column][1];
            const uint32_t p = columns[column][2];
            const uint64_t mid = uint64_t{lo} * muh + uint64_t{hi} * mul + mulhi(lo, mul);
            const uint32_t q = hi * muh + static_cast<uint32_t>(mid >> 32);
            uint32_t r = lo - q * p;
            if (r >= p) r -= p;
            if (r >= p) r -= p;
            if (r >= p) r -= p;
            ids[token][column] = r + columns[column][3];
          }
        }
      }
    }
    c.dma_wait(c.flush(all_ids, block.lo, block.size(), &ids[0][0]));
  }
  c.dma_wait_all();
}

// Section 3.2: a branch for each of 8 x 24 ids of a partition, a scan, and one copy for each list.
GPSIMD_OP(hits) {
  constexpr uint32_t kTiles = 8, kColumns = 24, kShardRows = 6000097, kIds = 16 * kTiles * kColumns;
  gp::Call c(call);
  const gp::Range share = c.split(128);
  uint32_t ids[kIds], src[kIds], dst[kIds], n = 0;
  c.dma_wait(c.fetch(c.in<uint32_t>(0), share.lo, share.size(), ids));
  const uint32_t start = cycles();
  for (uint32_t p : share) {
    const uint32_t *row = ids + (p - share.lo) * kTiles * kColumns;
    for (uint32_t i = 0; i < kTiles; ++i) {
      for (uint32_t j = 0; j < kColumns; ++j) {
        if (const uint32_t v = row[i * kColumns + j]; v < kShardRows) {
          src[n] = v;
          dst[n++] = (i * 128 + p) * kColumns + j;
        }
      }
    }
  }
  const uint32_t taken = cycles() - start, offset = c.exscan_add(n);
  if (n != 0) {
    c.dma(c.out<uint32_t>(0).row(0) + offset, src, 4 * n);
    c.dma(c.out<uint32_t>(0).row(1) + offset, dst, 4 * n);
  }
  report(c, taken);
  c.dma_wait_all();
}
