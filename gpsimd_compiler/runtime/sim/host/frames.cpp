#include "frames.hpp"

#include <link.h>
#include <ucontext.h>

namespace gpsimd::sim {
namespace {

// Adds an address as the debug information has it, unless it lies in a shared library.
bool add_code(Trace &trace, uintptr_t address) {
  const auto image = reinterpret_cast<uintptr_t>(__executable_start);
  if (address < image || address >= reinterpret_cast<uintptr_t>(_end)) return true;
  const bool is_moved = reinterpret_cast<const ElfW(Ehdr) *>(image)->e_type == ET_DYN;
  return trace.add(static_cast<uint32_t>(is_moved ? address - image : address));
}

// A frame starts with its caller's frame and its return address. Either may have been overwritten.
Trace add_callers(Trace trace, uintptr_t frame, uintptr_t lowest, uintptr_t stack_top) {
  while (lowest <= frame && frame < stack_top && frame % sizeof frame == 0) {
    const auto *words = reinterpret_cast<const uintptr_t *>(frame);
    if (!add_code(trace, words[1] - 1)) break;  // within the call instruction
    lowest = frame + 1;
    frame = words[0];
  }
  return trace;
}

}  // namespace

Trace trace_from(const void *frame, uintptr_t stack_top) {
  return add_callers(Trace(), reinterpret_cast<uintptr_t>(frame), 0, stack_top);
}

Trace trace_signal(const void *context, uintptr_t stack_bottom, uintptr_t stack_top) {
  [[maybe_unused]] const auto &machine = static_cast<const ucontext_t *>(context)->uc_mcontext;
#if defined(__x86_64__)
  const uintptr_t pc = machine.gregs[REG_RIP], frame = machine.gregs[REG_RBP];
#elif defined(__aarch64__)
  const uintptr_t pc = machine.pc, frame = machine.regs[29];
#else
  const uintptr_t pc = 0, frame = 0;
#endif
  Trace trace;
  add_code(trace, pc);
  return add_callers(trace, frame, stack_bottom, stack_top);
}

}  // namespace gpsimd::sim
