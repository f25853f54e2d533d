// sum = left + right, wrapping. Each core stages blocks of its partitions in local memory.
#include <gpsimd/gpsimd.hpp>

constexpr uint32_t kBlockWords = 4096;
constexpr uint32_t kBadShape = 8;

GPSIMD_OP(vadd_i32) {
  gp::Call c(call);
  const auto left = c.in<uint32_t>(0), right = c.in<uint32_t>(1), sum = c.out<uint32_t>(0);
  const uint32_t width = sum.elems();
  if (width > kBlockWords || left.span() != width || right.span() != width) {
    return c.fail(kBadShape);
  }

  uint32_t sums[kBlockWords], addends[kBlockWords];
  for (gp::Range rows : c.blocks(sum.partitions(), kBlockWords / width)) {
    c.fetch(left, rows.lo, rows.size(), sums);
    c.fetch(right, rows.lo, rows.size(), addends);
    c.dma_wait_all();
    for (uint32_t i = 0; i < rows.size() * width; ++i) sums[i] += addends[i];
    c.dma_wait(c.flush(sum, rows.lo, rows.size(), sums));
  }
}
