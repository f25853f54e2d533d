#include "clock.hpp"

#include <stdlib.h>

#include "../stop.hpp"

namespace gpsimd::sim {

Costs parse_costs(const char *const *words, int count) {
  const auto cost = [&](const char *name) {
    const size_t length = strlen(name);
    for (int index = 0; index < count; ++index) {
      const char *word = words[index];
      if (strncmp(word, name, length) == 0 && word[length] == '=') return atof(word + length + 1);
    }
    stop("expected the cycles of %s, as %s=NUMBER", name, name);
  };
  return {cost("issue"), cost("load"), cost("load_latency"), cost("store"),
          cost("multiply_latency"), cost("divide"), cost("taken_branch"), cost("call"),
          cost("sbuf_load"), cost("sbuf_store"), cost("idma_fixed"), cost("idma_per_kb"),
          cost("barrier"), cost("scan"), cost("dispatch"),
          cost("hbm_load"), cost("idma_hbm_fixed"), cost("idma_hbm_per_kb")};
}

Clock::Clock(const Costs &costs) : costs_(costs), now_(costs.dispatch) {
  for (uint32_t op = 0; op < kOpCount; ++op) rules_[op] = rule_of(static_cast<Op>(op));
}

// The decoder fills register fields that an operation does not use, so they cannot tell.
uint8_t Clock::operands_of(Op op) {
  switch (op) {
    case Op::kUndecoded: case Op::kIllegal: case Op::kNop: case Op::kSsai:
    case Op::kJ: case Op::kCall: case Op::kEntry: case Op::kRet: case Op::kRetw:
      return 0;
    case Op::kMovi: case Op::kL32r: case Op::kRsr:
      return kWritesD;
    case Op::kSsl: case Op::kSsr: case Op::kSsa8l: case Op::kSsa8b: case Op::kWsr:
    case Op::kBeqi: case Op::kBnei: case Op::kBlti: case Op::kBgei: case Op::kBltui:
    case Op::kBgeui: case Op::kBbci: case Op::kBbsi: case Op::kJx: case Op::kCallx:
    case Op::kLoop: case Op::kLoopnez: case Op::kLoopgtz:
      return kReadsA;
    case Op::kS8i: case Op::kS16i: case Op::kS32i: case Op::kWer:
    case Op::kBeq: case Op::kBne: case Op::kBlt: case Op::kBge: case Op::kBltu: case Op::kBgeu:
    case Op::kBany: case Op::kBnone: case Op::kBall: case Op::kBnall: case Op::kBbc: case Op::kBbs:
      return kReadsA | kReadsB;
    case Op::kAddi: case Op::kNeg: case Op::kAbs: case Op::kNsa: case Op::kNsau: case Op::kSext:
    case Op::kClamps: case Op::kExtui: case Op::kSlli: case Op::kSrai: case Op::kSll:
    case Op::kSrl: case Op::kSra: case Op::kMovsp: case Op::kRer:
    case Op::kL8ui: case Op::kL16ui: case Op::kL16si: case Op::kL32i:
      return kReadsA | kWritesD;
    case Op::kAdd: case Op::kSub: case Op::kAnd: case Op::kOr: case Op::kXor: case Op::kSrc:
    case Op::kMull: case Op::kMuluh: case Op::kMulsh: case Op::kMul16u: case Op::kMul16s:
    case Op::kQuou: case Op::kQuos: case Op::kRemu: case Op::kRems:
    case Op::kMin: case Op::kMax: case Op::kMinu: case Op::kMaxu: case Op::kSalt: case Op::kSaltu:
      return kReadsA | kReadsB | kWritesD;
    case Op::kDepbits:
      return kReadsA | kReadsD | kWritesD;
    case Op::kMoveqz: case Op::kMovnez: case Op::kMovltz: case Op::kMovgez:
      return kReadsA | kReadsB | kReadsD | kWritesD;
  }
  return 0;
}

Clock::Rule Clock::rule_of(Op op) const {
  const uint8_t operands = operands_of(op);
  switch (op) {
    case Op::kL8ui: case Op::kL16ui: case Op::kL16si: case Op::kL32i: case Op::kL32r:
      return {operands, costs_.load, costs_.load_latency};
    case Op::kS8i: case Op::kS16i: case Op::kS32i:
      return {operands, costs_.store, 0};
    case Op::kMull: case Op::kMuluh: case Op::kMulsh: case Op::kMul16u: case Op::kMul16s:
      return {operands, costs_.issue, costs_.multiply_latency};
    case Op::kQuou: case Op::kQuos: case Op::kRemu: case Op::kRems:
      return {operands, costs_.divide, 0};
    case Op::kJ: case Op::kJx:
      return {operands, costs_.taken_branch, 0};
    case Op::kCall: case Op::kCallx: case Op::kRet: case Op::kRetw:
      return {operands, costs_.call, 0};
    default:
      return {operands, costs_.issue, 0};
  }
}

void Clock::reach_sbuf(Access access) {
  const bool is_load = access == Access::kRead;
  now_ += is_load ? costs_.sbuf_load - costs_.load : costs_.sbuf_store - costs_.store;
}

void Clock::start_copy(double bytes, bool from_hbm) {
  const double fixed = from_hbm ? costs_.idma_hbm_fixed : costs_.idma_fixed;
  const double per_kb = from_hbm ? costs_.idma_hbm_per_kb : costs_.idma_per_kb;
  channel_free_ = idle_at() + fixed + per_kb * bytes / 1024;
  copy_ends_[copies_++ % kCopySlots] = channel_free_;
}

void Clock::await_copies(uint32_t left) {
  // A copy that has left the ring has been waited for.
  if (left >= copies_ || left >= kCopySlots) return;
  wait_until(copy_ends_[(copies_ - left - 1) % kCopySlots]);
}

void Clock::resume_at(double time) {
  now_ = time;
  channel_free_ = 0;
  for (double &ready : ready_) ready = 0;
  for (double &end : copy_ends_) end = 0;
}

}  // namespace gpsimd::sim
