#include "sharing.hpp"

#include <sys/mman.h>

namespace gpsimd::sim {
namespace {

// Calls `visit(address)` on each byte of each element, leaving out the gaps between them.
template <typename Visit>
void for_each_byte(const gp_tile &tile, Visit visit) {
  for (uint32_t p = 0; p < tile.nparts; ++p) {
    const uint32_t row = (tile.part0 + p) * GP_PARTITION_STRIDE + tile.offset;
    for (uint32_t i = 0; i < tile.elems; ++i) {
      const auto first = row + static_cast<uint32_t>(gp_elem_offset(&tile, i) * tile.elem_bytes);
      for (uint32_t byte = 0; byte < tile.elem_bytes; ++byte) visit(first + byte);
    }
  }
}

}  // namespace

Sharing::Sharing(Sbuf &sbuf, uintptr_t window)
    : sbuf_(sbuf),
      window_(window),
      runtime_scratch_(static_cast<uint32_t>(sbuf.row(sbuf.tile_count() - 1, 0) - sbuf.bytes())),
      uses_(static_cast<Use *>(map_shared(kSbufBytes * sizeof *uses_))),
      arrivals_(static_cast<Arrival (*)[GP_NUM_CORES]>(map_shared(2 * sizeof *arrivals_))),
      lock_(static_cast<Lock *>(map_shared(sizeof *lock_))) {
  *lock_ = Lock();
}

Sharing::~Sharing() {
  munmap(uses_, kSbufBytes * sizeof *uses_);
  munmap(arrivals_, 2 * sizeof *arrivals_);
  munmap(lock_, sizeof *lock_);
}

void Sharing::record(uint32_t core, Access access, uint32_t in_sbuf, uint32_t size) {
  if (in_sbuf - runtime_scratch_ < 4 * kScratchWords) sbuf_.check_scratch_cleared(core);
  // Barriers are built from races.
  if (in_sbuf - runtime_scratch_ < 4 * kRuntimeScratchWords) return;
  const uint8_t own = static_cast<uint8_t>(1u << core);
  if ((overdue_cores_ & ~own) != 0) check_overdue(core, access, in_sbuf, size);
  check_not_spinning(core, access, in_sbuf);

  const uint32_t epoch = lock_->epoch();
  // What a core did before it unlocked is finished for those that have taken the lock since.
  const uint8_t unordered = lock_->was_taken_by(core) ? 0 : 0xFF;
  const bool writes = access == Access::kWrite;
  for (Use *use = uses_ + in_sbuf, *end = use + size; use != end; ++use) {
    if (use->epoch != epoch) bring_up_to_date(*use);
    const uint8_t writers = use->writers | (use->released_writers & unordered);
    const uint8_t readers = use->readers | (use->released_readers & unordered);
    if (((writes ? writers | readers : writers) & ~own) != 0) {
      stop_for_race(core, access, static_cast<uint32_t>(use - uses_));
    }
    if (writes) {
      use->writers = own;
      use->is_written = true;
    } else {
      use->readers |= own;
    }
  }
}

inline void Sharing::bring_up_to_date(Use &use) const {
  if (lock_->precedes_barrier(use.epoch)) {
    use = {lock_->epoch(), use.is_written, 0, 0, 0, 0};
    return;
  }
  const uint8_t released = lock_->released_since(use.epoch);
  use.released_readers |= use.readers & released;
  use.released_writers |= use.writers & released;
  use.readers &= ~released;
  use.writers &= ~released;
  use.epoch = lock_->epoch();
}

// No other core runs meanwhile, so the word cannot change. A device would take seconds for this.
void Sharing::check_not_spinning(uint32_t core, Access access, uint32_t in_sbuf) {
  constexpr uint32_t kMostPolls = 1 << 22;
  const bool repeats =
      access == Access::kRead && in_sbuf == polled_ && lock_->epoch() == polled_epoch_;
  polls_ = repeats ? polls_ + 1 : 0;
  polled_ = in_sbuf;
  polled_epoch_ = lock_->epoch();
  if (polls_ < kMostPolls) return;
  stop("core %u timed out: it spins on %s, which no other core could write without a race\n"
       "fix: look for an endless loop; to wait for another core, use c.barrier(), or poll with "
       "c.atomic_add(word, 0)",
       core, sbuf_.describe(in_sbuf).chars);
}

void Sharing::stop_for_race(uint32_t core, Access access, uint32_t in_sbuf) const {
  const Use &use = uses_[in_sbuf];
  const uint32_t others = ~(1u << core), unordered = lock_->was_taken_by(core) ? 0 : others;
  const uint32_t writers = (use.writers & others) | (use.released_writers & unordered);
  const uint32_t readers = (use.readers & others) | (use.released_readers & unordered);
  stop("core %u %s %s, which core %d %s with no barrier between them\n"
       "fix: give each core its own bytes, or call c.dma_wait_all() and then c.barrier(), or hold "
       "the lock on both cores",
       core, verb(access), sbuf_.describe(in_sbuf).chars,
       __builtin_ctz(writers != 0 ? writers : readers),
       verb(writers != 0 ? Access::kWrite : Access::kRead));
}

// A barrier's poll queues behind a core's copies, so only the last barrier can have missed any.
void Sharing::check_overdue(uint32_t core, Access access, uint32_t in_sbuf, uint32_t size) const {
  const uintptr_t address = window_ + in_sbuf;
  for (uint32_t other = 0; other < GP_NUM_CORES; ++other) {
    const Arrival &arrival = last_arrival(other);
    for (uint32_t index = 0; other != core && index < arrival.unfinished; ++index) {
      const PendingCopy &copy = arrival.copies[index];
      if (!copy.conflicts(access, address, size)) continue;
      stop_at(arrival.place,
              "a barrier does not cover a pending copy: core %u enters it without waiting for "
              "ticket %u%s, which %s bytes that core %u then %s%s, from %s\n"
              "fix: call c.dma_wait_all() before the barrier or scan",
              other, copy.ticket, copy.started.text().chars, verb(copy.access_to(address, size)),
              core, verb(access), here().text().chars, sbuf_.describe(in_sbuf).chars);
    }
  }
}

void Sharing::pass_barrier() {
  lock_->pass_barrier(++barriers_);
  overdue_cores_ = 0;
  for (uint32_t core = 0; core < GP_NUM_CORES; ++core) {
    if (last_arrival(core).unfinished != 0) overdue_cores_ |= 1u << core;
  }
}

uint32_t Sharing::count_unwritten(const gp_tile &tile, uint32_t *first) const {
  uint32_t count = 0;
  for_each_byte(tile, [&](uint32_t address) {
    if (!uses_[address].is_written && count++ == 0) *first = address;
  });
  return count;
}

void Sharing::check_outputs_written() {
  const gp_site &site = sbuf_.site();
  bool inputs_marked = false;
  for (uint32_t output = 0; output < site.n_out; ++output) {
    const gp_tile &tile = sbuf_.tiles()[site.n_in + output];
    uint32_t first = 0, count = count_unwritten(tile, &first);
    // Most calls write everything, and so need not look at their inputs.
    if (count != 0 && !inputs_marked) {
      for (uint32_t input = 0; input < site.n_in; ++input) {
        for_each_byte(sbuf_.tiles()[input], [&](uint32_t at) { uses_[at].is_written = true; });
      }
      inputs_marked = true;
      count = count_unwritten(tile, &first);
    }
    if (count == 0) continue;
    stop("output %u is left unwritten in %u of its %u bytes: no core writes %s\n"
         "fix: store or flush every element; to write only some, fill the tile in the kernel and "
         "pass it as an input too",
         output, count, tile.nparts * tile.elems * tile.elem_bytes, sbuf_.describe(first).chars);
  }
}

}  // namespace gpsimd::sim
