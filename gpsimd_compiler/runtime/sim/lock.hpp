// The call's lock as the simulators see it: who may take it, and which accesses it orders.
#pragma once

#include "machine.hpp"

namespace gpsimd::sim {

class Lock {
 public:
  static constexpr uint32_t kNobody = GP_NUM_CORES;

  uint32_t holder() const { return holder_; }

  // Fails while another core holds the lock. It also fails now and then until the next turn
  // begins, so that a core which polls under the lock lets the others run.
  bool try_take(uint32_t core);
  void begin_turn() { taken_in_turn_ = 0; }
  void release(uint32_t core);
  void check_not_held_by(uint32_t core) const;

  // Rises at every barrier and every release.
  uint32_t epoch() const { return epoch_; }
  bool precedes_barrier(uint32_t epoch) const { return epoch < barrier_epoch_; }

  // A bit for each core that has released the lock in that epoch or later.
  uint8_t released_since(uint32_t epoch) const;

  // Since the last barrier.
  bool was_taken_by(uint32_t core) const { return takers_ >> core & 1; }

  // Several processes report the same barrier, by its number. The first counts.
  void pass_barrier(uint32_t barriers);

 private:
  uint32_t holder_ = kNobody;
  uint32_t taken_in_turn_ = 0;
  uint32_t takers_ = 0;
  uint32_t epoch_ = 0;
  uint32_t barriers_ = 0;
  uint32_t barrier_epoch_ = 0;
  uint32_t epoch_after_release_[GP_NUM_CORES] = {};
};

}  // namespace gpsimd::sim
