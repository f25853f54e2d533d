// As printed in section 2.2 of He and Cong, arXiv:2611.11820.
#include <gpsimd/gpsimd.hpp>

GPSIMD_OP(vadd_i32) {
  gp::Call c(call);
  auto a = c.in<int32_t>(0), b = c.in<int32_t>(1);
  auto o = c.out<int32_t>(0);
  const uint32_t n = o.elems();
  int32_t la[4096], lb[4096];
  for (gp::Range blk : c.blocks(o.partitions(), 4096 / n)) {
    c.fetch(a, blk.lo, blk.size(), la);
    c.dma_wait(c.fetch(b, blk.lo, blk.size(), lb));
    for (uint32_t k = 0; k < blk.size() * n; ++k) la[k] += lb[k];
    c.dma_wait(c.flush(o, blk.lo, blk.size(), la));
  }
}
