// Lamport's bakery lock, which needs only loads and stores.
#include "scratch.hpp"

void gp_lock(gp_call *call) {
  using gpsimd::port::fence;
  constexpr uint32_t kMostSpins = 1 << 22, kTimedOut = 4;  // the second is a bit of the status
  volatile gpsimd::Scratch &scratch = gpsimd::scratch_of(call);
  const uint32_t own = call->core;
  gpsimd::port::await_cores(gpsimd::Collective::kLock);

  scratch.choosing[own] = 1;
  fence();
  uint32_t ticket = 1;
  for (uint32_t core = 0; core < GP_NUM_CORES; ++core) {
    const uint32_t taken = scratch.tickets[core];
    if (taken >= ticket) ticket = taken + 1;
  }
  scratch.tickets[own] = ticket;
  fence();
  scratch.choosing[own] = 0;
  fence();

  const auto wait_while = [&](auto condition) {
    for (uint32_t spins = 0; condition(); fence()) {
      if (++spins < kMostSpins) continue;
      call->status |= kTimedOut;
      break;
    }
    fence();
  };
  for (uint32_t core = 0; core < GP_NUM_CORES; ++core) {
    if (core == own) continue;
    wait_while([&] { return scratch.choosing[core] != 0; });
    wait_while([&] {
      const uint32_t other = scratch.tickets[core];
      return other != 0 && (other < ticket || (other == ticket && core < own));
    });
  }
}

void gp_unlock(gp_call *call) {
  gpsimd::port::fence();
  gpsimd::scratch_of(call).tickets[call->core] = 0;
  gpsimd::port::fence();
  gpsimd::port::await_cores(gpsimd::Collective::kUnlock);
}
