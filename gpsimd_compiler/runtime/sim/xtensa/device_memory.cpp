#include "device_memory.hpp"

namespace gpsimd::sim {
namespace {

constexpr uint32_t kFirmwareRing = 0x809C0;
constexpr uint32_t kFirmwareRingSlots = 64;
constexpr uint32_t kFirmwareSettings = 0x4D;  // arbitrary, but without the bit that points
constexpr uint32_t kPollsPerStep = 5;

constexpr uint32_t firmware_slot(uint32_t index) {
  return kFirmwareRing + index * device::kDescriptorBytes;
}

constexpr IdmaRegisters registers_after(uint32_t descriptors) {
  const uint32_t current = descriptors == 0 ? 0 : firmware_slot(descriptors - 1);
  return {kFirmwareSettings, kFirmwareRing, current, firmware_slot(descriptors)};
}

}  // namespace

DeviceMemory::DeviceMemory(uint32_t core, const Sbuf &sbuf, const Hbm &hbm, const uint8_t *data,
                           uint32_t data_size, const Firmware &firmware)
    : core_(core),
      sbuf_(sbuf),
      hbm_(hbm),
      data_end_(kDataStart + data_size),
      failed_(firmware.failed),
      registers_(registers_after(firmware.done)),
      expected_(registers_after(firmware.done + firmware.pending)),
      pending_(firmware.pending),
      enabled_(firmware.pending != 0) {
  if (firmware.done + firmware.pending >= kFirmwareRingSlots) stop("the firmware's ring is full");
  if (data_size > kStackLimit - kDataStart) stop("%u bytes of data do not fit", data_size);
  memset(ram_, kPoison, sizeof ram_);
  memcpy(ram_ + (kDataStart - kRamStart), data, data_size);
  fill_firmware_ring();
  memcpy(firmware_bytes_, ram_, sizeof firmware_bytes_);
}

// Each descriptor differs from the others, and copies some of the firmware's bytes onto themselves.
void DeviceMemory::fill_firmware_ring() {
  for (uint32_t slot = 0; slot < kFirmwareRingSlots; ++slot) {
    const uint32_t bytes = kRamStart + 16 * slot;
    const uint32_t words[device::kDescriptorWords] = {xtensa::kDescriptor2d, bytes, bytes, 4,
                                                      4, 4, 1 + slot % 4};
    memcpy(ram_ + (firmware_slot(slot) - kRamStart), words, sizeof words);
  }
}

uint8_t *DeviceMemory::reach(Access access, uint32_t address, uint32_t size) {
  const uint64_t end = uint64_t{address} + size;
  if ((address >= kRamStart && end <= data_end_) || (address >= kStackLimit && end <= kStackTop)) {
    return ram_ + (address - kRamStart);
  }
  if (address >= GP_HBM_START) return hbm_.reach(core_, access, address - GP_HBM_START, size);
  if (address - kSbufWindow < kSbufBytes && sbuf_.holds(address - kSbufWindow, size)) {
    if (sbuf_.scratch_holds(address - kSbufWindow)) sbuf_.check_scratch_cleared(core_);
    return sbuf_.bytes() + (address - kSbufWindow);
  }
  stop("core %u %s %u bytes at %#x, outside the call's tiles and its data RAM", core_,
       verb(access), size, address);
}

uint32_t DeviceMemory::state() const {
  if (failed_) return device::kError | 1u << 12;
  if (is_working()) return device::kBusy;
  return registers_.current_descriptor == 0 ? device::kIdle : device::kDone;
}

uint32_t DeviceMemory::read_register(uint32_t name) {
  if (++polls_ % kPollsPerStep == 0) advance();
  switch (name) {
    case xtensa::kSettings: return registers_.settings;
    case xtensa::kDescriptorStart: return registers_.descriptor_start;
    case xtensa::kDescriptorsPending: return pending_;
    case xtensa::kStatus: return state();
    case device::kCurrentDescriptor: return registers_.current_descriptor;
    default: stop("core %u reads the external register %#x, which a device lacks", core_, name);
  }
}

void DeviceMemory::write_register(uint32_t name, uint32_t value) {
  if (failed_) stop("core %u programs a channel that has failed", core_);
  switch (name) {
    case xtensa::kSettings: registers_.settings = value; break;
    case xtensa::kDescriptorStart:
      if (is_working()) stop("core %u writes DESC_START while its channel works", core_);
      if ((registers_.settings & xtensa::kSettingsFetchStart) == 0) {
        stop("core %u writes DESC_START without bit 7 of SETTINGS", core_);
      }
      registers_.descriptor_start = registers_.next_descriptor = value;
      break;
    case xtensa::kControl: enabled_ = value == xtensa::kControlEnable; break;
    case xtensa::kDescriptorsReleased:
      if (!enabled_) stop("core %u releases a descriptor, but its channel is not enabled", core_);
      // While some descriptors are pending, all that are not have landed.
      if (is_landing_) land();
      pending_ += value;
      polls_ = 0;
      break;
    default: stop("core %u writes the external register %#x, which it must not", core_, name);
  }
}

void DeviceMemory::advance() {
  if (failed_) return;
  if (is_landing_) return land();
  if (pending_ == 0) return;
  landing_ = fetch();
  is_landing_ = true;
  // The last copy lands a step after NUM_DESC has reached 0, so only STATUS shows it.
  if (--pending_ != 0) land();
}

xtensa::Descriptor DeviceMemory::fetch() {
  const uint32_t address = registers_.next_descriptor;
  if (address % device::kDescriptorBytes != 0 || address - kRamStart >= kRamBytes) {
    stop("core %u fetches a descriptor at %#x, misaligned or outside data RAM", core_, address);
  }
  uint32_t words[device::kDescriptorWords];
  memcpy(words, reach(Access::kRead, address, sizeof words), sizeof words);
  bool is_valid = words[0] == xtensa::kDescriptor2d || words[0] == device::kDescriptor1d;
  for (uint32_t word = 7; word < device::kDescriptorWords; ++word) is_valid &= words[word] == 0;
  if (!is_valid) stop("core %u fetches at %#x, where there is no descriptor", core_, address);
  registers_.current_descriptor = address;
  registers_.next_descriptor = address + device::kDescriptorBytes;
  xtensa::Descriptor descriptor;
  memcpy(&descriptor, words, sizeof descriptor);
  if (descriptor.kind == device::kDescriptor1d) descriptor.rows = 1;
  return descriptor;
}

void DeviceMemory::land() {
  const xtensa::Descriptor &copy = landing_;
  for (uint32_t row = 0; row < copy.rows; ++row) {
    const uint8_t *src = reach(Access::kRead, copy.src + row * copy.src_pitch, copy.row_bytes);
    uint8_t *dst = reach(Access::kWrite, copy.dst + row * copy.dst_pitch, copy.row_bytes);
    memmove(dst, src, copy.row_bytes);
  }
  is_landing_ = false;
}

void DeviceMemory::check_given_back() const {
  const auto expect = [&](const char *what, uint32_t found, uint32_t expected) {
    if (found == expected) return;
    stop("core %u leaves %s at %#x, but the firmware needs %#x", core_, what, found, expected);
  };
  if (is_working()) stop("core %u returns to the firmware while its channel works", core_);
  expect("SETTINGS", registers_.settings, expected_.settings);
  // Once it has left 0, nothing can bring it back.
  if (expected_.current_descriptor != 0) {
    expect("CURR_DESC", registers_.current_descriptor, expected_.current_descriptor);
  }
  expect("the next descriptor", registers_.next_descriptor, expected_.next_descriptor);
  for (uint32_t byte = 0; byte < sizeof firmware_bytes_; ++byte) {
    if (ram_[byte] == firmware_bytes_[byte]) continue;
    stop("core %u leaves the firmware's byte at %#x changed", core_, kRamStart + byte);
  }
}

}  // namespace gpsimd::sim
