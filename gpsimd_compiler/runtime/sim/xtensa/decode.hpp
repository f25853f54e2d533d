// Decodes the Xtensa instructions that are known to work on a trn3 GPSIMD core.
#pragma once

#include <stdint.h>

namespace gpsimd::sim {

// Encodings that differ only in their constants share an operation: ADD, ADDX4 and ADD.N are kAdd.
enum class Op : uint8_t {
  kUndecoded,
  kIllegal,
  kNop,

  // d = f(a, b, imm)
  kAdd,  // (a << imm) + b
  kSub,  // (a << imm) - b
  kAddi, kMovi, kAnd, kOr, kXor, kNeg, kAbs,
  kMull, kMuluh, kMulsh, kMul16u, kMul16s, kQuou, kQuos, kRemu, kRems,
  kMin, kMax, kMinu, kMaxu, kSalt, kSaltu,
  kNsa, kNsau, kSext, kClamps,
  kExtui,    // a >> imm & aux
  kDepbits,  // the bits `aux` of d are replaced by those of a << imm
  kSlli, kSrai, kSll, kSrl, kSra, kSrc,
  kMoveqz, kMovnez, kMovltz, kMovgez,

  // Set the shift amount register.
  kSsl, kSsr, kSsai, kSsa8l, kSsa8b,

  // At the address a + imm. Loads write d and stores read b.
  kL8ui, kL16ui, kL16si, kL32i, kS8i, kS16i, kS32i,
  kL32r,  // at the address aux

  // To the address aux, comparing a with b or with imm.
  kBeq, kBne, kBlt, kBge, kBltu, kBgeu,
  kBeqi, kBnei, kBlti, kBgei, kBltui, kBgeui,
  kBany, kBnone, kBall, kBnall, kBbc, kBbs, kBbci, kBbsi,
  kJ, kJx,
  kLoop, kLoopnez, kLoopgtz,

  // imm is the window's rotation in units of four registers; for kEntry, the frame's size.
  kCall, kCallx, kEntry, kRet, kRetw, kMovsp,

  kRsr, kWsr,  // imm is the special register
  kRer, kWer,
};

constexpr uint32_t kOpCount = static_cast<uint32_t>(Op::kWer) + 1;

struct Instruction {
  Op op = Op::kUndecoded;
  uint8_t length = 0;
  uint8_t d = 0;  // the register written
  uint8_t a = 0;  // the registers read
  uint8_t b = 0;
  uint32_t imm = 0;
  uint32_t aux = 0;  // an absolute address, or a mask
};

// `word` holds the three bytes at `pc`, the first lowest.
Instruction decode(uint32_t word, uint32_t pc);

}  // namespace gpsimd::sim
