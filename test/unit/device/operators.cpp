#include <gpsimd/gpsimd.hpp>

// One partition at a time, so that a core's copies go round its ring several times.
GPSIMD_OP(add) {
  gp::Call c(call);
  auto a = c.in<int32_t>(0), b = c.in<int32_t>(1), sum = c.out<int32_t>(0);
  int32_t left[64], right[64];
  for (uint32_t p : c.partitions(sum)) {
    c.fetch(a, p, 1, left);
    c.dma_wait(c.fetch(b, p, 1, right));
    for (uint32_t i = 0; i < sum.elems(); ++i) left[i] += right[i];
    c.flush(sum, p, 1, left);
  }
  c.dma_wait_all();
}

// The inclusive prefix sums of a whole tile, plus the number of this run of the site.
GPSIMD_OP(scan) {
  gp::Call c(call);
  auto in = c.in<int32_t>(0), out = c.out<int32_t>(0);
  uint32_t own = 0;
  for (uint32_t p : c.partitions(in)) {
    for (uint32_t i = 0; i < in.elems(); ++i) own += in.load(p, i);
  }
  uint32_t running = c.exscan_add(own) + call->exec;
  for (uint32_t p : c.partitions(in)) {
    for (uint32_t i = 0; i < in.elems(); ++i) out.store(p, i, running += in.load(p, i));
  }
}

// The cores contend for the lock, which only cores that interleave can put to the test.
GPSIMD_OP(count) {
  gp::Call c(call);
  auto out = c.out<int32_t>(0);
  for (uint32_t round = 0; round < 20; ++round) c.atomic_add(c.shared(), c.core() + 1);
  const uint32_t cores = c.allreduce_add(uint32_t{1});
  out.store(c.core(), 0, *c.shared());
  out.store(c.core(), 1, cores);
  gp_printf("core %u is done", c.core());
}

// Makes no copy.
GPSIMD_OP(refuse) { gp::Call(call).fail(8); }
