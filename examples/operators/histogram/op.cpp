// Each core counts its own partitions. All-reduces then combine the eight results.
#include <gpsimd/gpsimd.hpp>

constexpr uint32_t kBins = 1u << BIN_BITS;  // from CFLAGS in kernel.py
constexpr uint32_t kBlockBytes = 16384;
constexpr uint32_t kBadShape = 8;

GPSIMD_OP(histogram) {
  gp::Call c(call);
  const auto values = c.in<uint8_t>(0);
  const uint32_t width = values.elems();
  if (!values.contiguous() || width > kBlockBytes) return c.fail(kBadShape);

  uint8_t block[kBlockBytes];
  uint32_t counts[kBins] = {};
  int32_t largest = 0;
  for (gp::Range rows : c.blocks(values.partitions(), kBlockBytes / width)) {
    c.dma_wait(c.fetch(values, rows.lo, rows.size(), block));
    for (uint32_t i = 0; i < rows.size() * width; ++i) {
      ++counts[block[i] >> (8 - BIN_BITS)];
      if (block[i] > largest) largest = block[i];
    }
  }

  // Every core takes part, even one that had no partitions.
  for (uint32_t &count : counts) count = c.allreduce_add(count);
  largest = c.allreduce_max(largest);
  if (c.core() == 0) {
    c.out<int32_t>(1).store(0, 0, largest);
    c.dma_wait(c.flush(c.out<uint32_t>(0), 0, 1, counts));
  }
}
