// The lock under contention, which the simulators never let it see: here the cores are threads.
#include <sched.h>

#include <atomic>
#include <src/bakery.cpp>
#include <thread>
#include <vector>

#include "check.hpp"

uintptr_t gp_host_sbuf_window;

namespace {
bool yields = true;
}

// Yielding at every fence interleaves the threads however few processors there are.
void gpsimd::port::fence() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (yields) sched_yield();
}

void gpsimd::port::await_cores(Collective) {}

int main() {
  static uint32_t words[256];
  gp_host_sbuf_window = reinterpret_cast<uintptr_t>(words);
  const gp_tile scratch{};
  gp_call calls[GP_NUM_CORES] = {};
  constexpr uint32_t kRounds = 10;
  std::vector<std::thread> threads;
  for (uint32_t core = 0; core < GP_NUM_CORES; ++core) {
    calls[core].core = core;
    calls[core].scratch = &scratch;
    threads.emplace_back([call = &calls[core]] {
      volatile uint32_t *count = gp_shared_words(call, nullptr);
      for (uint32_t round = 0; round < kRounds; ++round) {
        gp_lock(call);
        const uint32_t old = *count;
        sched_yield();
        *count = old + 1;
        gp_unlock(call);
      }
    });
  }
  for (std::thread &thread : threads) thread.join();
  CHECK(words[GP_SHARED_FIRST_WORD] == GP_NUM_CORES * kRounds);
  for (const gp_call &call : calls) CHECK(call.status == 0);

  // A lock that is never released times out.
  yields = false;
  gp_lock(&calls[5]);
  gp_lock(&calls[2]);
  CHECK(calls[5].status == 0 && calls[2].status == 4);
}
