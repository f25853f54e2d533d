// rows[p] = table[ids[p]], by way of local memory.
#include <gpsimd/gpsimd.hpp>

constexpr uint32_t kMostRows = GP_PARTITIONS / GP_NUM_CORES, kMostColumns = 256;
constexpr uint32_t kBadShape = 8, kNotMapped = 16, kOutOfBounds = 32;

GPSIMD_OP(hbm_rows) {
  gp::Call c(call);
  const auto addresses = c.in<int32_t>(0);
  const auto ids = c.in<uint32_t>(1), rows = c.out<uint32_t>(0);
  const uint32_t width = rows.elems();
  if (ids.elems() != 1 || width > kMostColumns) return c.fail(kBadShape);
  if (!gp::hbm_mapped(addresses)) return c.fail(kNotMapped);
  const gp::Range mine = c.partitions(rows);
  if (mine.size() == 0) return;

  uint32_t wanted[kMostRows], found[kMostRows * kMostColumns];
  c.dma_wait(c.fetch(ids, mine.lo, mine.size(), wanted));
  for (uint32_t i = 0; i < mine.size(); ++i) {
    if (wanted[i] >= TABLE_ROWS) return c.fail(kOutOfBounds);
  }
  const auto *table = gp::hbm_ptr<uint32_t>(addresses, 0);  // HBM[0] in kernel.py
  for (uint32_t i = 0; i < mine.size(); ++i) {
    c.dma(found + i * width, table + wanted[i] * width, width * sizeof *found);
  }
  // A core's copies finish in order, so the flush needs no wait before it.
  c.dma_wait(c.flush(rows, mine.lo, mine.size(), found));
}
