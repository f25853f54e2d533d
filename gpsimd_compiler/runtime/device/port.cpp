// The port layer for a device. The order of register accesses is that of the paper's toolchain,
// known to work with firmware 1.25.36.0. A slip shows only as a hang or a failed unload.
#include "../src/port.hpp"

#include "idma.hpp"
#include "instructions.hpp"

namespace gpsimd::device {
namespace {

constexpr uint32_t kCopyFailed = 64;
constexpr uint32_t kMostPolls = 1u << 26;

// The firmware's registers, as the first copy of this call found them.
struct Loan {
  bool active;
  uint32_t settings;
  uint32_t descriptor_start;
  uint32_t current_descriptor;
};

Loan loan;
bool channel_failed;
xtensa::Descriptor descriptors[kCopySlots];  // nothing writes words 7 to 15, which must be zero
alignas(16) uint32_t idle_copy[2][4];

// Returns whether at most `unfinished` copies are left, and otherwise notes the failure.
bool poll_until(int32_t unfinished) {
  for (uint32_t polls = 0; polls < kMostPolls; ++polls) {
    const int32_t pending = static_cast<int32_t>(read_external(xtensa::kDescriptorsPending));
    const uint32_t state = read_external(xtensa::kStatus) & kStateMask;
    if (state == kHalted || state == kError) break;
    // The count reaches 0 before the last copy has landed.
    if (pending <= unfinished && (pending > 0 || state == kIdle || state == kDone)) return true;
  }
  channel_failed = true;
  return false;
}

bool await_idle() { return poll_until(0); }

void point_at(uint32_t descriptor) {
  write_external(xtensa::kSettings, loan.settings | xtensa::kSettingsFetchStart);
  write_external(xtensa::kDescriptorStart, descriptor);
}

void save_firmware_state() {
  loan.settings = read_external(xtensa::kSettings);
  loan.descriptor_start = read_external(xtensa::kDescriptorStart);
  loan.current_descriptor = read_external(kCurrentDescriptor);
  loan.active = true;
}

// CURR_DESC cannot be written, so the channel is made to process a harmless copy at that address.
void make_current(uint32_t address) {
  volatile uint32_t *words = reinterpret_cast<volatile uint32_t *>(address);
  uint32_t kept[kDescriptorWords];
  for (uint32_t word = 0; word < kDescriptorWords; ++word) {
    kept[word] = words[word];
    words[word] = 0;
  }
  words[0] = kDescriptor1d;
  words[1] = reinterpret_cast<uintptr_t>(idle_copy[0]);
  words[2] = reinterpret_cast<uintptr_t>(idle_copy[1]);
  words[3] = sizeof idle_copy[0];
  port::fence();
  point_at(address);
  write_external(xtensa::kDescriptorsReleased, 1);
  await_idle();
  for (uint32_t word = 0; word < kDescriptorWords; ++word) words[word] = kept[word];
  port::fence();
}

void restore_firmware_state() {
  await_idle();
  if (loan.current_descriptor == 0) {
    point_at(loan.descriptor_start);
  } else {
    make_current(loan.current_descriptor);
    point_at(loan.current_descriptor + kDescriptorBytes);
  }
  write_external(xtensa::kSettings, loan.settings);
  loan.active = false;
}

void submit(uint32_t slot, const Copy &copy) {
  // A channel that has failed is given no more work; the receipt tells of it.
  if (channel_failed) return;
  if (slot == 0) {
    if (!await_idle()) return;
    if (!loan.active) save_firmware_state();
    point_at(reinterpret_cast<uintptr_t>(descriptors));
  }
  xtensa::describe(descriptors[slot], copy);
  port::fence();
  write_external(xtensa::kControl, xtensa::kControlEnable);
  write_external(xtensa::kDescriptorsReleased, 1);
}

}  // namespace

uint32_t give_back_channel() {
  if (loan.active) restore_firmware_state();
  const uint32_t status = channel_failed ? kCopyFailed : 0;
  channel_failed = false;
  return status;
}

}  // namespace gpsimd::device

namespace gpsimd::port {

void fence() { __asm__ volatile("memw" : : : "memory"); }

void start_copy(uint32_t slot, const Copy &copy) { device::submit(slot, copy); }

void await_copies(int32_t unfinished) {
  if (!device::channel_failed) device::poll_until(unfinished);
}

uint32_t copy_status() { return device::read_external(xtensa::kStatus); }

// The cores really run side by side, and the portable code polls their counters.
void await_cores(Collective) {}

// The text stays in gp_log, where a runner reads it.
void show(char) {}

}  // namespace gpsimd::port
