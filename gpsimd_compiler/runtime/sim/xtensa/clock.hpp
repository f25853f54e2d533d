// The modelled time of one core, which issues in order and waits for operands that are not ready.
#pragma once

#include "../../src/port.hpp"
#include "../machine.hpp"
#include "decode.hpp"

namespace gpsimd::sim {

// In cycles. target/cycles.py has the numbers, their meaning and their sources.
struct Costs {
  double issue, load, load_latency, store, multiply_latency, divide, taken_branch, call;
  double sbuf_load, sbuf_store, idma_fixed, idma_per_kb, barrier, scan, dispatch;
  double hbm_load, idma_hbm_fixed, idma_hbm_per_kb;
};

// From words such as "load=2". Stops if a cost is missing, and ignores other words.
Costs parse_costs(const char *const *words, int count);

class Clock {
 public:
  explicit Clock(const Costs &costs);

  double now() const { return now_; }

  // `window` is the number of the register that the instruction calls a0.
  void issue(const Instruction &instruction, uint32_t window) {
    const Rule &rule = rules_[static_cast<uint8_t>(instruction.op)];
    const auto ready = [&](uint8_t name) -> double & { return ready_[(window + name) % kTracked]; };
    if (rule.operands & kReadsA) wait_until(ready(instruction.a));
    if (rule.operands & kReadsB) wait_until(ready(instruction.b));
    if (rule.operands & kReadsD) wait_until(ready(instruction.d));
    if (rule.operands & kWritesD) ready(instruction.d) = now_ + rule.latency;
    now_ += rule.occupancy;
  }

  // What the instruction that was just issued turned out to do.
  void take_branch() { now_ += costs_.taken_branch - costs_.issue; }
  void reach_sbuf(Access access);
  void load_from_hbm() { now_ += costs_.hbm_load - costs_.load; }

  // Copies run in the background, one after the other.
  void start_copy(double bytes, bool from_hbm);
  void await_copies(uint32_t left);

  // When the core could join a collective, which needs its channel.
  double idle_at() const { return now_ > channel_free_ ? now_ : channel_free_; }

  // Forgets what the runtime spent inside a collective, whose cost is published as a whole.
  void resume_at(double time);

 private:
  enum Operands : uint8_t { kReadsA = 1, kReadsB = 2, kReadsD = 4, kWritesD = 8 };

  struct Rule {
    uint8_t operands;
    double occupancy;  // until the next instruction can issue
    double latency;    // until one that reads the result can
  };

  // Registers this far apart share an entry. No latency outlasts the calls that lie between them.
  static constexpr uint32_t kTracked = 64;

  static uint8_t operands_of(Op op);
  Rule rule_of(Op op) const;
  void wait_until(double time) { now_ = time > now_ ? time : now_; }

  Costs costs_;
  Rule rules_[kOpCount];
  double now_;
  double ready_[kTracked] = {};
  double channel_free_ = 0;
  double copy_ends_[kCopySlots] = {};
  uint32_t copies_ = 0;
};

}  // namespace gpsimd::sim
