// Cores run one at a time, each until it reaches a collective or returns. That is a round.
// Nothing depends on the host's scheduling, so results and counts repeat exactly.
#pragma once

#include "channel.hpp"

namespace gpsimd::sim {

// Why a core's turn ended.
enum class Pause : uint8_t { kBarrier, kScan, kReturned };

constexpr Pause pause_at(Collective collective) {
  return collective == Collective::kScan ? Pause::kScan : Pause::kBarrier;
}

// Stops if a core returns from the operator with a failure or with unfinished copies.
void check_return(const Channel &channel, uint32_t status);

[[noreturn]] void stop_for_stack(uint32_t core, uint32_t bytes_used);

// Stops unless a core paused for the same reason as core 0.
void check_in_step(const Sharing &sharing, uint32_t core, Pause pause, Pause first,
                   uint32_t collectives_passed);

// Calls `Pause take_turn(core)` on every core, then `end_round()`, until all have returned.
template <typename TakeTurn, typename EndRound>
void run_rounds(Sharing &sharing, TakeTurn take_turn, EndRound end_round) {
  for (uint32_t round = 0;; ++round) {
    const Pause first = take_turn(0u);
    for (uint32_t core = 1; core < GP_NUM_CORES; ++core) {
      check_in_step(sharing, core, take_turn(core), first, round);
    }
    if (first == Pause::kReturned) return;
    sharing.pass_barrier();
    end_round();
  }
}

}  // namespace gpsimd::sim
