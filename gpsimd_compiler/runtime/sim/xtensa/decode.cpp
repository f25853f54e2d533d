// Fields and opcode groups are named as in the Xtensa instruction set reference.
#include "decode.hpp"

namespace gpsimd::sim {
namespace {

constexpr Op kNo = Op::kIllegal;

constexpr uint32_t sign_extend(uint32_t value, uint32_t bits) {
  const uint32_t sign = 1u << (bits - 1);
  return (value ^ sign) - sign;
}

class Decoder {
 public:
  Decoder(uint32_t word, uint32_t pc) : word(word), pc(pc) {}

  Instruction decode() const {
    switch (op0) {
      case 0: return qrst();
      case 1: return make(Op::kL32r, t, 0, 0, 0, ((pc + 3) & ~3u) + (field(8, 16) << 2) - 0x40000);
      case 2: return lsai();
      case 5: return make(Op::kCall, 0, 0, 0, n, (pc & ~3u) + 4 + (offset18() << 2));
      case 6: return si();
      case 7: return two_register_branch();
      case 8: return make(Op::kL32i, t, s, 0, r * 4);
      case 9: return make(Op::kS32i, 0, s, t, r * 4);
      case 10: return rrr(Op::kAdd);
      case 11: return make(Op::kAddi, r, s, 0, t == 0 ? ~0u : t);
      case 12: return st2();
      case 13: return st3();
      default: return make(kNo);  // floating point, MAC16 and wide bundles
    }
  }

 private:
  uint32_t field(uint32_t first, uint32_t bits) const { return word >> first & ((1u << bits) - 1); }
  uint32_t offset18() const { return sign_extend(field(6, 18), 18); }

  Instruction make(Op op, uint32_t d = 0, uint32_t a = 0, uint32_t b = 0, uint32_t imm = 0,
                   uint32_t aux = 0) const {
    const auto byte = [](uint32_t value) { return static_cast<uint8_t>(value); };
    return {op, byte(op0 < 8 ? 3 : 2), byte(d), byte(a), byte(b), imm, aux};
  }

  Instruction rrr(Op op, uint32_t imm = 0) const { return make(op, r, s, t, imm); }

  Instruction branch(Op op, uint32_t imm, uint32_t offset) const {
    return make(op, 0, s, t, imm, pc + 4 + offset);
  }

  Instruction qrst() const {
    static constexpr Op kRst2[16] = {
        kNo,       kNo, kNo,        kNo,        kNo,       kNo,       Op::kSaltu, Op::kSalt,
        Op::kMull, kNo, Op::kMuluh, Op::kMulsh, Op::kQuou, Op::kQuos, Op::kRemu,  Op::kRems};
    const uint32_t mask = (2u << op2) - 1, high_bit = (op1 & 1) << 4;
    switch (op1) {
      case 0: return rst0();
      case 1: return rst1();
      case 2: return rrr(kRst2[op2]);
      case 3: return rst3();
      case 4:
      case 5: return make(Op::kExtui, r, t, 0, high_bit | s, mask);
      case 10:
      case 11: return make(Op::kDepbits, t, s, 0, high_bit | r, mask << (high_bit | r));
      default: return make(kNo);
    }
  }

  Instruction rst0() const {
    if (op2 >= 8) return rrr(op2 < 12 ? Op::kAdd : Op::kSub, op2 & 3);
    switch (op2) {
      case 0: return st0();
      case 1: return rrr(Op::kAnd);
      case 2: return rrr(Op::kOr);
      case 3: return rrr(Op::kXor);
      case 4: return st1();
      case 6: return make(s == 0 ? Op::kNeg : s == 1 ? Op::kAbs : kNo, r, t);
      default: return make(kNo);
    }
  }

  Instruction st0() const {
    static constexpr Op kJumps[4] = {Op::kRet, Op::kRetw, Op::kJx, kNo};
    if (r == 0 && m == 2) return make(kJumps[n], 0, s);
    if (r == 0 && m == 3) return make(Op::kCallx, 0, s, 0, n);
    if (r == 1) return make(Op::kMovsp, t, s);
    // ISYNC, RSYNC, ESYNC, DSYNC, MEMW, EXTW and NOP: a simulated core is always in order.
    const bool is_sync = r == 2 && s == 0 && (t <= 3 || t == 12 || t == 13 || t == 15);
    return make(is_sync ? Op::kNop : kNo);
  }

  Instruction st1() const {
    static constexpr Op kOps[16] = {
        Op::kSsr, Op::kSsl, Op::kSsa8l, Op::kSsa8b, Op::kSsai, kNo, Op::kRer, Op::kWer,
        kNo,      kNo,      kNo,        kNo,        kNo,       kNo, Op::kNsa, Op::kNsau};
    return make(kOps[r], t, s, t, (t & 1) << 4 | s);
  }

  Instruction rst1() const {
    const uint32_t high_bit = (op2 & 1) << 4;
    switch (op2) {
      case 0:
      case 1: return make((high_bit | t) == 0 ? kNo : Op::kSlli, r, s, 0, 32 - (high_bit | t));
      case 2:
      case 3: return make(Op::kSrai, r, t, 0, high_bit | s);
      case 4: return make(Op::kExtui, r, t, 0, s, ~0u);  // SRLI
      case 8: return rrr(Op::kSrc);
      case 9: return make(Op::kSrl, r, t);
      case 10: return make(Op::kSll, r, s);
      case 11: return make(Op::kSra, r, t);
      case 12: return rrr(Op::kMul16u);
      case 13: return rrr(Op::kMul16s);
      default: return make(kNo);
    }
  }

  Instruction rst3() const {
    static constexpr Op kOps[16] = {
        Op::kRsr,    Op::kWsr,    Op::kSext,   Op::kClamps,
        Op::kMin,    Op::kMax,    Op::kMinu,   Op::kMaxu,
        Op::kMoveqz, Op::kMovnez, Op::kMovltz, Op::kMovgez,
        kNo,         kNo,         kNo,         kNo};
    if (op2 < 2) return make(kOps[op2], t, t, 0, field(8, 8));
    return rrr(kOps[op2], t + 7);  // the sign bit of SEXT and CLAMPS
  }

  Instruction lsai() const {
    switch (r) {
      case 0: return make(Op::kL8ui, t, s, 0, imm8);
      case 1: return make(Op::kL16ui, t, s, 0, imm8 * 2);
      case 2:
      case 11: return make(Op::kL32i, t, s, 0, imm8 * 4);  // and L32AI
      case 4: return make(Op::kS8i, 0, s, t, imm8);
      case 5: return make(Op::kS16i, 0, s, t, imm8 * 2);
      case 6:
      case 15: return make(Op::kS32i, 0, s, t, imm8 * 4);  // and S32RI
      case 9: return make(Op::kL16si, t, s, 0, imm8 * 2);
      case 10: return make(Op::kMovi, t, 0, 0, sign_extend(s << 8 | imm8, 12));
      case 12: return make(Op::kAddi, t, s, 0, sign_extend(imm8, 8));
      case 13: return make(Op::kAddi, t, s, 0, sign_extend(imm8, 8) << 8);  // ADDMI
      default: return make(kNo);
    }
  }

  Instruction si() const {
    static constexpr Op kSigned[4] = {Op::kBeqi, Op::kBnei, Op::kBlti, Op::kBgei};
    static constexpr Op kLoops[3] = {Op::kLoop, Op::kLoopnez, Op::kLoopgtz};
    static constexpr uint32_t kB4Const[16] = {~0u, 1,  2,  3,  4,  5,  6,   7,
                                              8,   10, 12, 16, 32, 64, 128, 256};
    if (n == 0) return branch(Op::kJ, 0, offset18());
    if (n == 1) return branch(kSigned[m], 0, sign_extend(field(12, 12), 12));
    if (n == 2) return branch(kSigned[m], kB4Const[r], sign_extend(imm8, 8));
    if (m == 0) return make(Op::kEntry, s, s, 0, field(12, 12) * 8);
    if (m == 1) return branch(r >= 8 && r <= 10 ? kLoops[r - 8] : kNo, 0, imm8);
    const uint32_t constant = r < 2 ? 32768u << r : kB4Const[r];
    return branch(m == 2 ? Op::kBltui : Op::kBgeui, constant, sign_extend(imm8, 8));
  }

  Instruction two_register_branch() const {
    static constexpr Op kOps[16] = {
        Op::kBnone, Op::kBeq, Op::kBlt, Op::kBltu, Op::kBall,  Op::kBbc, Op::kBbci, Op::kBbci,
        Op::kBany,  Op::kBne, Op::kBge, Op::kBgeu, Op::kBnall, Op::kBbs, Op::kBbsi, Op::kBbsi};
    return branch(kOps[r], (r & 1) << 4 | t, sign_extend(imm8, 8));
  }

  // MOVI.N, BEQZ.N and BNEZ.N.
  Instruction st2() const {
    if (t >= 8) return branch(t & 4 ? Op::kBnei : Op::kBeqi, 0, (t & 3) << 4 | r);
    const uint32_t value = t << 4 | r;
    return make(Op::kMovi, s, 0, 0, value >= 96 ? value - 128 : value);
  }

  // MOV.N, RET.N, RETW.N and NOP.N.
  Instruction st3() const {
    static constexpr Op kOps[4] = {Op::kRet, Op::kRetw, kNo, Op::kNop};
    if (r == 0) return make(Op::kAddi, t, s);
    return make(r == 15 && t < 4 ? kOps[t] : kNo);
  }

  const uint32_t word, pc;
  const uint32_t op0 = field(0, 4), op1 = field(16, 4), op2 = field(20, 4);
  const uint32_t t = field(4, 4), s = field(8, 4), r = field(12, 4);
  const uint32_t n = field(4, 2), m = field(6, 2), imm8 = field(16, 8);
};

}  // namespace

Instruction decode(uint32_t word, uint32_t pc) { return Decoder(word, pc).decode(); }

}  // namespace gpsimd::sim
