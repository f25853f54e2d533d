// One core's iDMA channel. A copy happens as late as it can: when the core waits for it.
#pragma once

#include "../src/port.hpp"
#include "hbm.hpp"
#include "sbuf.hpp"

namespace gpsimd::sim {

// A core's stack and static data.
class LocalMemory {
 public:
  // Where these bytes are kept, or null unless they all belong to the operator.
  virtual uint8_t *find(uintptr_t address, uint32_t size) = 0;

 protected:
  ~LocalMemory() = default;
};

// The addresses at which a core sees the memories that all share.
struct Windows {
  uintptr_t sbuf;
  uintptr_t hbm;
};

class Channel {
 public:
  Channel(uint32_t core, Sbuf &sbuf, const Hbm &hbm, Windows windows, LocalMemory &local)
      : core_(core), sbuf_(sbuf), hbm_(hbm), windows_(windows), local_(local) {}

  uint32_t core() const { return core_; }
  uint32_t unfinished() const { return started_ - finished_; }

  void start(const Copy &copy);

  // Performs the oldest copies until at most `left` are unfinished.
  void finish_until(int32_t left);

  // Stops if a load or store by `core` could see or spoil an unfinished copy.
  void check_untouched(uint32_t core, Access access, uintptr_t address, uint32_t size) const;

 private:
  // Checks one row of a copy, and says where its bytes are kept.
  uint8_t *claim(Access access, uintptr_t address, uint32_t size);

  uint32_t core_;
  Sbuf &sbuf_;
  const Hbm &hbm_;
  Windows windows_;
  LocalMemory &local_;
  Copy ring_[kCopySlots] = {};
  uint32_t started_ = 0;
  uint32_t finished_ = 0;
};

}  // namespace gpsimd::sim
