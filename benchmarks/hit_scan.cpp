// A hit scan after section 3.2 of He and Cong (arXiv:2611.11820): a branch for each id, a scan of
// the counts, and one copy for each list. It is tuned by loading eight ids before testing any.
// SHARD_ROWS, TILES and COLUMNS are given to the compiler.
#include <gpsimd/gpsimd.hpp>

GPSIMD_OP(hit_scan) {
  constexpr uint32_t kIds = 16 * TILES * COLUMNS, kAhead = 8;
  static_assert(COLUMNS % kAhead == 0);
  gp::Call c(call);
  const gp::Range share = c.split(128);
  const auto lists = c.out<uint32_t>(0);
  uint32_t ids[kIds], rows[kIds], places[kIds], n = 0;
  c.dma_wait(c.fetch(c.in<uint32_t>(0), share.lo, share.size(), ids));

  const uint32_t *next = ids;
  uint32_t limit = SHARD_ROWS;
  __asm__("" : "+r"(limit));  // or clang loads the constant again for each id
  for (uint32_t p : share) {
#pragma nounroll
    for (uint32_t tile = 0; tile < TILES; ++tile, next += COLUMNS) {
      const uint32_t first = (tile * 128 + p) * COLUMNS;
#pragma unroll
      for (uint32_t column = 0; column < COLUMNS; column += kAhead) {
        uint32_t ahead[kAhead];
#pragma unroll
        for (uint32_t k = 0; k < kAhead; ++k) ahead[k] = next[column + k];
        __asm__ volatile("" ::: "memory");  // or clang sinks each load to its branch
#pragma unroll
        for (uint32_t k = 0; k < kAhead; ++k) {
          if (ahead[k] < limit) {
            rows[n] = ahead[k];
            places[n++] = first + column + k;
          }
        }
      }
    }
  }

  uint32_t total;
  const uint32_t offset = c.exscan_add(n, &total);
  if (n != 0) {
    c.dma(lists.row(0) + offset, rows, 4 * n);
    c.dma(lists.row(1) + offset, places, 4 * n);
  }
  if (c.core() == 0) c.out<uint32_t>(1).store(0, 0, total);
  c.dma_wait_all();
}
