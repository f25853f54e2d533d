// What the cores have done to SBUF, to find races between them and output that none writes.
#pragma once

#include "lock.hpp"
#include "pending.hpp"
#include "sbuf.hpp"

namespace gpsimd::sim {

// A core as it enters a barrier or a scan.
struct Arrival {
  Trace place;
  uint32_t unfinished;
  PendingCopy copies[kCopySlots];
};

// The records stay shared across a fork, but each process must call `pass_barrier` itself.
class Sharing {
 public:
  // `window` is the address at which the cores see SBUF.
  Sharing(Sbuf &sbuf, uintptr_t window);
  ~Sharing();
  Sharing(const Sharing &) = delete;
  Sharing &operator=(const Sharing &) = delete;

  Sbuf &sbuf() const { return sbuf_; }
  uintptr_t window() const { return window_; }
  Lock &lock() const { return *lock_; }

  // Notes a load, a store or a row of a copy, within a tile. Stops if it races with another core.
  void record(uint32_t core, Access access, uint32_t in_sbuf, uint32_t size);

  // At the barrier that ends the current round.
  Arrival &arrival(uint32_t core) const { return arrivals_[barriers_ % 2][core]; }
  void pass_barrier();

  // Stops unless every byte of every output has been written or is also a byte of an input.
  void check_outputs_written();

 private:
  struct Use {
    uint32_t epoch : 31;      // the lock's, when the masks were last changed
    uint32_t is_written : 1;  // at any time in the call
    uint8_t readers;          // a bit for each core
    uint8_t writers;
    uint8_t released_readers;  // those that have unlocked since
    uint8_t released_writers;
  };

  void bring_up_to_date(Use &use) const;
  void check_not_spinning(uint32_t core, Access access, uint32_t in_sbuf);

  const Arrival &last_arrival(uint32_t core) const { return arrivals_[(barriers_ + 1) % 2][core]; }
  void check_overdue(uint32_t core, Access access, uint32_t in_sbuf, uint32_t size) const;
  [[noreturn]] void stop_for_race(uint32_t core, Access access, uint32_t in_sbuf) const;
  uint32_t count_unwritten(const gp_tile &tile, uint32_t *first) const;

  Sbuf &sbuf_;
  uintptr_t window_;
  uint32_t runtime_scratch_;
  Use *uses_;                          // of each byte
  Arrival (*arrivals_)[GP_NUM_CORES];  // at the last barrier and the next, in turn
  Lock *lock_;
  uint32_t barriers_ = 0;
  uint32_t polled_ = 0, polled_epoch_ = 0, polls_ = 0;  // the last access, and its repeats
  uint32_t overdue_cores_ = 0;  // those that entered the last barrier with unfinished copies
};

}  // namespace gpsimd::sim
