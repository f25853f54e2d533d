// What the cores have done to SBUF, to find races between them and output that none writes.
#pragma once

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

  // Notes a load, a store or a row of a copy, within a tile. Stops if it races with another core.
  void record(uint32_t core, Access access, uint32_t in_sbuf, uint32_t size);

  // At the barrier that ends the current round.
  Arrival &arrival(uint32_t core) const { return arrivals_[barriers_ % 2][core]; }
  void pass_barrier();

  // Stops unless every byte of every output has been written or is also a byte of an input.
  void check_outputs_written();

 private:
  struct Use {
    uint32_t barriers;  // passed when the masks were last changed
    uint8_t readers;    // a bit for each core
    uint8_t writers;
    bool is_written;  // at any time in the call
  };

  const Arrival &last_arrival(uint32_t core) const { return arrivals_[(barriers_ + 1) % 2][core]; }
  void check_overdue(uint32_t core, Access access, uint32_t in_sbuf, uint32_t size) const;
  [[noreturn]] void stop_for_race(uint32_t core, Access access, uint32_t in_sbuf) const;
  uint32_t count_unwritten(const gp_tile &tile, uint32_t *first) const;

  Sbuf &sbuf_;
  uintptr_t window_;
  uint32_t runtime_scratch_;
  Use *uses_;                          // of each byte
  Arrival (*arrivals_)[GP_NUM_CORES];  // at the last barrier and the next, in turn
  uint32_t barriers_ = 0;
  uint32_t overdue_cores_ = 0;  // those that entered the last barrier with unfinished copies
};

}  // namespace gpsimd::sim
