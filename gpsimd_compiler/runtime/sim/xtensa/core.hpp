// One Xtensa core: its registers, and the loop that executes instructions.
#pragma once

#include "../rounds.hpp"
#include "cores.hpp"
#include "memory.hpp"
#include "program.hpp"

namespace gpsimd::sim {

class Core {
 public:
  // Set up as if a firmware had just called `gp_run_operator`.
  Core(uint32_t id, const Image &image, Program &program, Memory &memory, Clock &clock);

  // Runs to the next collective or to the end. Stops rather than execute over `allowance`.
  Pause take_turn(uint64_t allowance);

  // Runs until it pauses, or for `allowance` instructions. Returns whether it paused.
  bool run(uint64_t allowance);

  uint32_t result() const { return registers_[10]; }
  uint64_t instructions() const { return instructions_; }

  // For a core that waits in a collective: when it arrived, and when it is to return from it.
  double arrival() const { return arrival_; }
  void release_at(double time) { release_ = time; }

  Trace trace() const;

 private:
  // A register file that is deep enough never to spill: every frame takes 16 bytes of stack.
  static constexpr uint32_t kRegisters = kStackBytes / 16 * 12 + 32;

  // Does what an instruction does, and returns the address of the next.
  uint32_t execute(const Instruction &instruction);

  uint32_t fall_through(uint32_t next);
  uint32_t begin_loop(const Instruction &instruction, bool skip);
  uint32_t call(const Instruction &instruction, uint32_t target);
  void enter(const Instruction &instruction);
  uint32_t leave();
  uint32_t checked_stack_pointer(uint32_t address) const;
  uint32_t checked_divisor(uint32_t divisor) const;
  uint32_t read_special(uint32_t name) const;
  void write_external(uint32_t name, uint32_t value);
  [[noreturn]] void stop_for_illegal() const;

  uint32_t id_;
  const Image &image_;
  Program &program_;
  Memory &memory_;
  Clock &clock_;
  uint64_t instructions_ = 0;
  bool paused_ = false;
  Pause pause_ = Pause::kReturned;
  const uint32_t *collective_caller_ = nullptr;  // its register window
  double arrival_ = 0;
  double release_ = 0;

  uint32_t pc_;
  uint32_t shift_amount_ = 0;
  uint32_t loop_begin_ = 0;
  uint32_t loop_end_ = 0;
  uint32_t loop_count_ = 0;
  uint32_t call_increment_;
  uint32_t registers_[kRegisters] = {};
  uint32_t *window_ = registers_;
};

}  // namespace gpsimd::sim
