// A Linux program for qemu-xtensa: reads rows of 8 words, and writes what `compute` makes of
// each. OUTPUT_WORDS is the length of an output row.
#include <stdint.h>

extern "C" void compute(const uint32_t *in, uint32_t *out);

namespace {

enum SystemCall { kRead = 12, kWrite = 13, kExitGroup = 119, kRtSigaction = 226 };

int system_call(SystemCall number, uintptr_t first, const void *second, uintptr_t third,
                uintptr_t fourth = 0) {
  register uintptr_t a2 __asm__("a2") = number;
  register uintptr_t a6 __asm__("a6") = first;
  register const void *a3 __asm__("a3") = second;
  register uintptr_t a4 __asm__("a4") = third;
  register uintptr_t a5 __asm__("a5") = fourth;
  __asm__ volatile(".byte 0x00, 0x50, 0x00 # syscall"
                   : "+r"(a2)
                   : "r"(a6), "r"(a3), "r"(a4), "r"(a5)
                   : "memory");
  return static_cast<int>(a2);
}

struct SignalContext {
  uint32_t flags, link, stack[3];
  const uint8_t *pc;
  uint32_t ps, lbeg, lend, lcount, sar, acclo, acchi, a[16];
};

uint32_t high_product(uint32_t x, uint32_t y) {
  // Volatile, or clang would turn this back into the instruction that it stands in for.
  const volatile uint32_t x0 = x & 0xFFFF, x1 = x >> 16, y0 = y & 0xFFFF, y1 = y >> 16;
  const uint32_t first = x1 * y0 + (x0 * y0 >> 16), second = x0 * y1 + (first & 0xFFFF);
  return x1 * y1 + (first >> 16) + (second >> 16);
}

// No QEMU model has MULUH or MULSH.
void on_illegal_instruction(int, void *, SignalContext *context) {
  const uint8_t *bytes = context->pc;
  if ((bytes[0] & 15) != 0 || (bytes[2] != 0xA2 && bytes[2] != 0xB2)) {
    system_call(kExitGroup, 4, nullptr, 0);
  }
  const uint32_t x = context->a[bytes[1] & 15], y = context->a[bytes[0] >> 4];
  uint32_t high = high_product(x, y);
  if (bytes[2] == 0xB2) high -= (x >> 31) * y + (y >> 31) * x;
  context->a[bytes[1] >> 4] = high;
  context->pc += 3;
}

uint32_t input[8], output[OUTPUT_WORDS];

}  // namespace

extern "C" void run_rows() {
  constexpr uint32_t kSigill = 4, kSaSiginfo = 4;
  const uintptr_t action[5] = {reinterpret_cast<uintptr_t>(on_illegal_instruction), kSaSiginfo};
  system_call(kRtSigaction, kSigill, action, 0, 8);
  while (system_call(kRead, 0, input, sizeof input) == sizeof input) {
    compute(input, output);
    system_call(kWrite, 1, output, sizeof output);
  }
  system_call(kExitGroup, 0, nullptr, 0);
}

__asm__(R"(
  .text
  .p2align 2
.Lrun_rows:
  .long run_rows
  .global _start
_start:
  l32r a4, .Lrun_rows
  callx4 a4
)");
