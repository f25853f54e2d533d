#include "lock.hpp"

#include "stop.hpp"

namespace gpsimd::sim {

bool Lock::try_take(uint32_t core) {
  constexpr uint32_t kMostInTurn = 64;
  if (holder_ == core) {
    stop("core %u asks for the lock that it already holds\n"
         "fix: call c.unlock() first; c.atomic_add takes the same lock",
         core);
  }
  if (holder_ != kNobody || taken_in_turn_ == kMostInTurn) return false;
  ++taken_in_turn_;
  holder_ = core;
  takers_ |= 1u << core;
  return true;
}

void Lock::release(uint32_t core) {
  if (holder_ != core) {
    stop("core %u unlocks without holding the lock\nfix: pair each c.unlock() with a c.lock()",
         core);
  }
  holder_ = kNobody;
  epoch_after_release_[core] = ++epoch_;
}

void Lock::check_not_held_by(uint32_t core) const {
  if (holder_ != core) return;
  stop("core %u returns while it holds the lock\nfix: call c.unlock() on every path", core);
}

uint8_t Lock::released_since(uint32_t epoch) const {
  uint8_t cores = 0;
  for (uint32_t core = 0; core < GP_NUM_CORES; ++core) {
    if (epoch < epoch_after_release_[core]) cores |= 1u << core;
  }
  return cores;
}

void Lock::pass_barrier(uint32_t barriers) {
  if (barriers == barriers_) return;
  barriers_ = barriers;
  barrier_epoch_ = ++epoch_;
  takers_ = holder_ == kNobody ? 0 : 1u << holder_;
}

}  // namespace gpsimd::sim
