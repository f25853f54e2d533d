#include "port.hpp"

static_assert(sizeof(gp_tile) == 32 && sizeof(gp_site) == 8, "site tables rely on these layouts");

uint32_t gp_run_operator(gp_op_fn op, const gp_site *site, const gp_tile *tiles, uint32_t core) {
  gp_call call;
  gpsimd::begin_call(call, site, tiles, core, 1);  // every simulated call loads the library afresh

  gpsimd::reset_copies();
  op(&call);
  gpsimd::port::fence();
  return call.status;
}
