// One core's iDMA channel. A copy happens as late as it can: when the core waits for it.
#pragma once

#include "hbm.hpp"
#include "sharing.hpp"

namespace gpsimd::sim {

// A core's stack and static data.
class LocalMemory {
 public:
  // Where these bytes are kept, or null unless they all belong to the operator.
  virtual uint8_t *find(uintptr_t address, uint32_t size) = 0;

 protected:
  ~LocalMemory() = default;
};

class Channel {
 public:
  // `hbm_window` is the address at which the core sees HBM.
  Channel(uint32_t core, Sharing &sharing, const Hbm &hbm, uintptr_t hbm_window, LocalMemory &local)
      : core_(core), sharing_(sharing), hbm_(hbm), hbm_window_(hbm_window), local_(local) {}

  uint32_t core() const { return core_; }
  uint32_t unfinished() const { return started_ - finished_; }
  const PendingCopy &oldest() const { return ring_[finished_ % kCopySlots]; }

  void start(const Copy &copy);

  // Performs the oldest copies until at most `left` are unfinished.
  void finish_until(int32_t left);

  // Tells the other cores which copies the barrier or scan that this core enters does not cover.
  void enter_collective() const;

  // Stops if a load or store by this core could see or spoil one of its unfinished copies.
  void check_untouched(Access access, uintptr_t address, uint32_t size) const {
    for (uint32_t index = finished_; index != started_; ++index) {
      const PendingCopy &copy = ring_[index % kCopySlots];
      if (copy.conflicts(access, address, size)) stop_for_early_use(copy, access, address, size);
    }
  }

  // Checks a load or store in the window of SBUF, and says where its bytes are kept.
  uint8_t *reach_sbuf(Access access, uintptr_t address, uint32_t size);

 private:
  // The same, for one row of a copy, in any memory.
  uint8_t *claim(Access access, uintptr_t address, uint32_t size);

  [[noreturn]] void stop_for_early_use(const PendingCopy &copy, Access access, uintptr_t address,
                                       uint32_t size) const;

  uint32_t core_;
  Sharing &sharing_;
  const Hbm &hbm_;
  uintptr_t hbm_window_;
  LocalMemory &local_;
  PendingCopy ring_[kCopySlots] = {};
  uint32_t started_ = 0;
  uint32_t finished_ = 0;
};

}  // namespace gpsimd::sim
