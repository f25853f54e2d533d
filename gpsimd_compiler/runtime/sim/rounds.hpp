// Cores run one at a time, each until it reaches a collective or returns. That is a round.
// Within one, a core gives way to the others only when it asks for the lock.
// Nothing depends on the host's scheduling, so results and counts repeat exactly.
#pragma once

#include "channel.hpp"

namespace gpsimd::sim {

// Why a core's turn ended: the number of any Collective, or kReturned.
enum class Pause : uint8_t {
  kBarrier = uint8_t(Collective::kBarrier),
  kScan = uint8_t(Collective::kScan),
  kLock = uint8_t(Collective::kLock),
  kUnlock = uint8_t(Collective::kUnlock),
  kReturned = 0xFF,
};

constexpr Pause pause_at(Collective collective) { return static_cast<Pause>(collective); }

constexpr bool is_barrier(Pause pause) { return pause == Pause::kBarrier || pause == Pause::kScan; }

// Stops if a core returns from the operator with a failure or with unfinished copies.
void check_return(const Channel &channel, uint32_t status);

[[noreturn]] void stop_for_stack(uint32_t core, uint32_t bytes_used);

// Stops unless a core paused for the same reason as core 0.
void check_in_step(const Sharing &sharing, uint32_t core, Pause pause, Pause first,
                   uint32_t collectives_passed);

// Stops if the lock's holder, which has paused for good in this round, keeps `core` waiting.
void check_not_deadlocked(const Sharing &sharing, uint32_t core, const Pause *pauses);

// Runs a core, which may have paused at the lock, until it meets the others or must give way.
template <typename TakeTurn>
Pause advance(Lock &lock, uint32_t core, Pause pause, TakeTurn take_turn) {
  lock.begin_turn();
  while (pause != Pause::kLock || lock.try_take(core)) {
    pause = take_turn(core);
    if (pause == Pause::kUnlock) {
      lock.release(core);
    } else if (pause != Pause::kLock) {
      break;
    }
  }
  if (pause == Pause::kReturned) lock.check_not_held_by(core);
  return pause;
}

// Brings all cores to the same collective, or to their return, and says which.
template <typename TakeTurn>
Pause run_round(Sharing &sharing, TakeTurn take_turn, uint32_t collectives_passed) {
  // kUnlock stands for a core that can simply go on.
  const auto has_met = [](Pause pause) { return pause != Pause::kLock && pause != Pause::kUnlock; };
  Pause pauses[GP_NUM_CORES];
  for (Pause &pause : pauses) pause = Pause::kUnlock;
  for (uint32_t core = 0, met = 0; met < GP_NUM_CORES; core = (core + 1) % GP_NUM_CORES) {
    if (has_met(pauses[core])) continue;
    pauses[core] = advance(sharing.lock(), core, pauses[core], take_turn);
    if (!has_met(pauses[core])) {
      check_not_deadlocked(sharing, core, pauses);
      continue;
    }
    ++met;
    for (uint32_t other = 1; other < GP_NUM_CORES && has_met(pauses[0]); ++other) {
      if (!has_met(pauses[other])) continue;
      check_in_step(sharing, other, pauses[other], pauses[0], collectives_passed);
    }
  }
  return pauses[0];
}

// Calls `Pause take_turn(core)` until all cores have returned, and `end_round()` at each barrier.
template <typename TakeTurn, typename EndRound>
void run_rounds(Sharing &sharing, TakeTurn take_turn, EndRound end_round) {
  for (uint32_t passed = 0;;) {
    const Pause pause = run_round(sharing, take_turn, passed);
    if (pause == Pause::kReturned) return;
    if (!is_barrier(pause)) continue;
    ++passed;
    sharing.pass_barrier();
    end_round();
  }
}

}  // namespace gpsimd::sim
