// Cooperation between cores, through the call's scratch tile. The cores have no atomics.
#include "port.hpp"

namespace {

// The start of the scratch tile, which is zeroed before every call.
struct Scratch {
  uint32_t arrivals[GP_NUM_CORES];
  uint32_t reserved_for_lock[2 * GP_NUM_CORES];
  // Used in turn, so that a fast core cannot overwrite what a slow one has yet to read.
  uint32_t contributions[4][GP_NUM_CORES];
};

volatile Scratch &scratch_of(const gp_call *call) {
  return *static_cast<volatile Scratch *>(gp_row(call->scratch, 0));
}

bool all_arrived(const volatile Scratch &scratch, uint32_t generation) {
  // One copy is far quicker than eight SBUF loads.
  uint32_t arrivals[GP_NUM_CORES];
  gp_dma_wait(gp_dma_copy(arrivals, scratch.arrivals, sizeof arrivals));
  for (uint32_t arrival : arrivals) {
    if (static_cast<int32_t>(arrival - generation) < 0) return false;
  }
  return true;
}

void meet(gp_call *call, gpsimd::Collective collective) {
  volatile Scratch &scratch = scratch_of(call);
  const uint32_t generation = ++call->barrier_gen;
  gpsimd::port::fence();
  scratch.arrivals[call->core] = generation;
  gpsimd::port::fence();
  gpsimd::port::await_cores(collective);
  while (!all_arrived(scratch, generation)) {
  }
}

}  // namespace

void gp_barrier(gp_call *call) { meet(call, gpsimd::Collective::kBarrier); }

uint32_t gp_exscan_add_u32(gp_call *call, uint32_t value, uint32_t *total) {
  volatile uint32_t *contributions = scratch_of(call).contributions[call->barrier_gen % 4];
  contributions[call->core] = value;
  meet(call, gpsimd::Collective::kScan);

  uint32_t below = 0, sum = 0;
  for (uint32_t core = 0; core < GP_NUM_CORES; ++core) {
    if (core == call->core) below = sum;
    sum += contributions[core];
  }
  if (total != nullptr) *total = sum;
  return below;
}
