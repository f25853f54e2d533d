// The port layer for the instruction simulator. Copies are programmed as on a device, so that
// their instructions are counted; the channel is not borrowed from a firmware, as there is none.
#include "../port.hpp"

#include "registers.hpp"

namespace gpsimd::port {
namespace {

using namespace xtensa;

Descriptor ring[kCopySlots];

// LLVM's assembler knows neither RER nor WER, so they are spelled in bytes, on fixed registers.

uint32_t read_register(Register name) {
  register uint32_t value __asm__("a8");
  register uint32_t address __asm__("a9") = name;
  __asm__ volatile(".byte 0x80, 0x69, 0x40 # rer a8, a9" : "=r"(value) : "r"(address) : "memory");
  return value;
}

void write_register(Register name, uint32_t contents) {
  register uint32_t value __asm__("a8") = contents;
  register uint32_t address __asm__("a9") = name;
  __asm__ volatile(".byte 0x80, 0x79, 0x40 # wer a8, a9" : : "r"(value), "r"(address) : "memory");
}

}  // namespace

void fence() { __asm__ volatile("memw" : : : "memory"); }

void start_copy(uint32_t slot, const Copy &copy) {
  if (slot == 0) {
    write_register(kSettings, read_register(kSettings) | kSettingsFetchStart);
    write_register(kDescriptorStart, reinterpret_cast<uintptr_t>(ring));
  }
  describe(ring[slot], copy);
  fence();
  write_register(kControl, kControlEnable);
  write_register(kDescriptorsReleased, 1);
}

void await_copies(int32_t unfinished) {
  write_register(kSleepUntilPending, static_cast<uint32_t>(unfinished));
  while (static_cast<int32_t>(read_register(kDescriptorsPending)) > unfinished) {
  }
}

void await_cores(Collective collective) {
  write_register(kSleepUntilCollective, static_cast<uint32_t>(collective));
}

uint32_t copy_status() { return read_register(kStatus); }

void show(char character) { write_register(kShowCharacter, static_cast<uint8_t>(character)); }

}  // namespace gpsimd::port
