// The operator that does what qemu_main.cpp does.
#include <gpsimd/gpsimd.hpp>

extern "C" void compute(const uint32_t *in, uint32_t *out);

GPSIMD_OP(compute_rows) {
  gp::Call c(call);
  auto in = c.in<uint32_t>(0), out = c.out<uint32_t>(0);
  uint32_t input[8], output[OUTPUT_WORDS];
  for (uint32_t p : c.partitions(in)) {
    c.dma_wait(c.fetch(in, p, 1, input));
    compute(input, output);
    c.dma_wait(c.flush(out, p, 1, output));
  }
}
