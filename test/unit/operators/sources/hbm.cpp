// Operators on mapped HBM. Input 0 is the table, and row `core` of input 1 is (tensor, word).
#include <gpsimd/gpsimd.hpp>

static volatile uint32_t *chosen_word(gp::Call c) {
  auto choice = c.in<int32_t>(1);
  return gp::hbm_ptr<uint32_t>(c.in<int32_t>(0), choice.load(c.core(), 0)) +
         choice.load(c.core(), 1);
}

GPSIMD_OP(load_word) {
  gp::Call c(call);
  if (!gp::hbm_mapped(c.in<int32_t>(0))) return c.fail(16);
  c.out<uint32_t>(0).store(c.core(), 0, *chosen_word(c));
}

GPSIMD_OP(copy_row) {
  gp::Call c(call);
  auto out = c.out<uint32_t>(0);
  c.dma_wait(c.dma(out.row(c.core()), chosen_word(c), 4 * out.elems()));
}

GPSIMD_OP(store_word) { *chosen_word(gp::Call(call)) = 1; }

GPSIMD_OP(copy_to_hbm) {
  gp::Call c(call);
  c.dma_wait(c.dma(chosen_word(c), c.in<int32_t>(0).row(0), 4));
}
