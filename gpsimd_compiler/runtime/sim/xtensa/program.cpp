#include "program.hpp"

#include "../stop.hpp"

namespace gpsimd::sim {

Program::Program(const uint8_t *code, uint32_t size) : size_(size) {
  if (size > kCodeBytes) stop("the code has %u bytes, but %u fit", size, kCodeBytes);
  memcpy(code_, code, size);
}

uint32_t Program::word(uint32_t address) const {
  if (address - kCodeStart >= size_) {
    stop("a core looks for code at %#x, where there is none\n"
         "fix: look for a bad function pointer",
         address);
  }
  uint32_t value;
  memcpy(&value, code_ + (address - kCodeStart), sizeof value);
  return value;
}

const Instruction &Program::first_fetch(uint32_t pc) {
  const Instruction instruction = decode(word(pc), pc);
  return decoded_[pc - kCodeStart] = instruction;
}

}  // namespace gpsimd::sim
