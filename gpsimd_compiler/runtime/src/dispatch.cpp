#include "port.hpp"

static_assert(sizeof(gp_tile) == 32 && sizeof(gp_site) == 8, "site tables rely on these layouts");

uint32_t gp_run_operator(gp_op_fn op, const gp_site *site, const gp_tile *tiles, uint32_t core) {
  gp_call call;
  call.site = site;
  call.in = tiles + site->first_tile;
  call.out = call.in + site->n_in;
  call.scratch = call.out + site->n_out;
  call.core = core;
  call.ncores = GP_NUM_CORES;
  call.exec = 1;  // every simulated call loads the library afresh
  call.barrier_gen = 0;
  call.status = 0;

  gpsimd::reset_copies();
  op(&call);
  gpsimd::port::fence();
  return call.status;
}
