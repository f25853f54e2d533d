// Cooperation between cores, through the call's scratch tile. The cores have no atomics.
#include "scratch.hpp"

namespace {

using gpsimd::Scratch, gpsimd::scratch_of;

inline __attribute__((always_inline)) bool all_arrived(const volatile Scratch &scratch,
                                                       uint32_t generation) {
  // One copy is far quicker than eight SBUF loads.
  uint32_t arrivals[GP_NUM_CORES];
  gp_dma_wait(gp_dma_copy(arrivals, scratch.arrivals, sizeof arrivals));
  for (uint32_t arrival : arrivals) {
    if (static_cast<int32_t>(arrival - generation) < 0) return false;
  }
  return true;
}

// Apart, since a simulated core never gets here and so should not pay for the count.
__attribute__((noinline)) void keep_polling(gp_call *call) {
  constexpr uint32_t kMostPolls = 1 << 18, kTimedOut = 1;  // the second is a bit of the status
  for (uint32_t polls = 0; polls < kMostPolls; ++polls) {
    if (all_arrived(scratch_of(call), call->barrier_gen)) return;
  }
  call->status |= kTimedOut;
}

void meet(gp_call *call, gpsimd::Collective collective) {
  volatile Scratch &scratch = scratch_of(call);
  const uint32_t generation = ++call->barrier_gen;
  gpsimd::port::fence();
  scratch.arrivals[call->core] = generation;
  gpsimd::port::fence();
  gpsimd::port::await_cores(collective);
  if (!all_arrived(scratch, generation)) keep_polling(call);
}

}  // namespace

// Never inlined, because the simulator knows a barrier by this address.
__attribute__((noinline)) void gp_barrier(gp_call *call) {
  meet(call, gpsimd::Collective::kBarrier);
}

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
