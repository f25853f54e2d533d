#include "rounds.hpp"

namespace gpsimd::sim {
namespace {

const char *pause_name(Pause pause) {
  if (pause == Pause::kReturned) return "has returned";
  switch (static_cast<Collective>(pause)) {
    case Collective::kScan: return "waits in c.exscan_add";
    case Collective::kAdd: return "waits in c.allreduce_add";
    case Collective::kMax: return "waits in c.allreduce_max";
    case Collective::kMin: return "waits in c.allreduce_min";
    case Collective::kMaxUnsigned: return "waits in gp_allreduce_max_u32";
    case Collective::kAddF32: return "waits in c.allreduce_add of f32";
    case Collective::kMaxF32: return "waits in c.allreduce_max of f32";
    default: return "waits in c.barrier";
  }
}

// The runtime's own bits, then those that operators use by convention.
const char *status_meaning(uint32_t bit) {
  switch (bit) {
    case 1: return "a barrier timed out";
    case 2: return "the T of c.in<T> or c.out<T> differs in size from the tile's elements";
    case 4: return "the lock timed out";
    case 8: return "a tile has the wrong shape";
    case 16: return "a buffer is too small, or HBM is not mapped";
    case 32: return "an index is out of bounds";
    case 64: return "a copy failed";
    default: return "set by c.fail";
  }
}

Text explain_status(uint32_t status) {
  const uint32_t lowest = status & (0 - status);
  const Text meaning("bit %u: %s", lowest, status_meaning(lowest));
  if (status == lowest) return meaning;
  return Text("%s; %s", meaning.chars, explain_status(status - lowest).chars);
}

}  // namespace

void check_return(const Channel &channel, uint32_t status) {
  if (status != 0) {
    stop("core %u returned status %u (%s)", channel.core(), status, explain_status(status).chars);
  }
  if (channel.unfinished() != 0) {
    stop_at(channel.oldest().started,
            "core %u returned with %u of its copies unfinished, and their buffers are gone\n"
            "fix: call c.dma_wait_all() before returning",
            channel.core(), channel.unfinished());
  }
}

void stop_for_stack(uint32_t core, uint32_t bytes_used) {
  stop("core %u needs at least %u bytes of stack, over the budget of %u\n"
       "fix: work on smaller blocks, leaving some room for the frames of calls",
       core, bytes_used, kStackBytes);
}

void check_not_deadlocked(const Sharing &sharing, uint32_t core, const Pause *pauses) {
  const uint32_t holder = sharing.lock().holder();
  if (holder == Lock::kNobody || pauses[holder] == Pause::kUnlock) return;
  stop_at(sharing.arrival(core).place,
          "deadlock: core %u waits for the lock, but core %u holds it and %s%s\n"
          "fix: call c.unlock() before a barrier, scan or all-reduce",
          core, holder, pause_name(pauses[holder]), sharing.arrival(holder).place.text().chars);
}

void check_in_step(const Sharing &sharing, uint32_t core, Pause pause, Pause first,
                   uint32_t collectives_passed) {
  if (pause == first) return;
  const bool both_wait = pause != Pause::kReturned && first != Pause::kReturned;
  stop_at(sharing.arrival(pause == Pause::kReturned ? 0 : core).place,
          "mismatched barriers: after %u in step, core 0 %s%s but core %u %s\n"
          "fix: make the same barrier and scan calls on every core, even on those with no work",
          collectives_passed, pause_name(first),
          (both_wait ? sharing.arrival(0).place : Trace()).text().chars, core, pause_name(pause));
}

}  // namespace gpsimd::sim
