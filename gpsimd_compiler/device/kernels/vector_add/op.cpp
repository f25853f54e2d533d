#include <gpsimd/gpsimd.hpp>

// Each core adds its partitions, a few at a time, in its own memory.
GPSIMD_OP(vector_add) {
  constexpr uint32_t kWords = 512;
  gp::Call c(call);
  auto a = c.in<uint32_t>(0), b = c.in<uint32_t>(1);
  auto out = c.out<uint32_t>(0);
  uint32_t sums[kWords], terms[kWords];
  for (gp::Range rows : c.blocks(out.partitions(), kWords / out.elems())) {
    c.fetch(a, rows.lo, rows.size(), sums);
    c.dma_wait(c.fetch(b, rows.lo, rows.size(), terms));
    for (uint32_t i = 0; i < rows.size() * out.elems(); ++i) sums[i] += terms[i];
    c.dma_wait(c.flush(out, rows.lo, rows.size(), sums));
  }
}
