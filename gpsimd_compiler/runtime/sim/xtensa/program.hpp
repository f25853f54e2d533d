// The instruction memory, which all cores share. Each instruction is decoded once.
#pragma once

#include "../machine.hpp"
#include "decode.hpp"

namespace gpsimd::sim {

constexpr uint32_t kCodeStart = 0x10000;

class Program {
 public:
  Program(const uint8_t *code, uint32_t size);

  const Instruction &fetch(uint32_t pc) {
    const uint32_t offset = pc - kCodeStart;
    const bool is_decoded = offset < size_ && decoded_[offset].op != Op::kUndecoded;
    return is_decoded ? decoded_[offset] : first_fetch(pc);
  }

  // The word at an address in the code, for L32R and for messages.
  uint32_t word(uint32_t address) const;

 private:
  const Instruction &first_fetch(uint32_t pc);

  uint32_t size_;
  uint8_t code_[kCodeBytes + 3] = {};  // padded, so that a word can start at any byte
  Instruction decoded_[kCodeBytes];
};

}  // namespace gpsimd::sim
