#include "memory.hpp"

#include "../printing.hpp"

#include "device_memory.hpp"

namespace gpsimd::sim {
namespace {

bool lies_within(uintptr_t address, uint32_t size, uint32_t first, uint32_t end) {
  return first <= address && address < end && size <= end - address;
}

[[noreturn]] void stop_for_register(uint32_t core, Access access, uint32_t name) {
  stop("core %u %s the external register %#x, which is not modelled", core, verb(access), name);
}

}  // namespace

Memory::Memory(uint32_t core, Sharing &sharing, const Hbm &hbm, Clock &clock, const uint8_t *data,
               uint32_t data_size)
    : core_(core),
      hbm_(hbm),
      clock_(clock),
      channel_(core, sharing, hbm, GP_HBM_START, *this),
      data_end_(kDataStart + data_size),
      tiles_end_(kTilesAddress + sharing.sbuf().tile_count() * uint32_t{sizeof(gp_tile)}) {
  const Sbuf &sbuf = sharing.sbuf();
  if (data_size > kStackLimit - kDataStart) stop("%u bytes of data do not fit", data_size);
  memset(ram_, kPoison, sizeof ram_);
  memcpy(ram_ + (kDataStart - kRamStart), data, data_size);
  memcpy(ram_ + (kSiteAddress - kRamStart), &sbuf.site(), sizeof(gp_site));
  memcpy(ram_ + (kTilesAddress - kRamStart), sbuf.tiles(), tiles_end_ - kTilesAddress);
}

uint8_t *Memory::find(uintptr_t address, uint32_t size) {
  const bool own = lies_within(address, size, kStackLimit, kStackTop) ||
                   lies_within(address, size, kDataStart, data_end_);
  return own ? ram_ + (address - kRamStart) : nullptr;
}

uint8_t *Memory::reach(Access access, uint32_t address, uint32_t size) {
  if ((address & (size - 1)) != 0) {
    stop("core %u %s %u bytes at the misaligned address %#x, which no device has tried\n"
         "fix: align the buffer, or use memcpy",
         core_, verb(access), size, address);
  }
  if (device_ != nullptr) return device_->reach(access, address, size);
  if (uint8_t *bytes = find(address, size)) {
    channel_.check_untouched(access, address, size);
    return bytes;
  }
  if (address - kSbufWindow < kSbufBytes) {
    clock_.reach_sbuf(access);
    return channel_.reach_sbuf(access, address, size);
  }
  if (address >= GP_HBM_START) {
    clock_.load_from_hbm();
    return hbm_.reach(core_, access, address - GP_HBM_START, size);
  }
  if (access == Access::kRead && lies_within(address, size, kSiteAddress, tiles_end_)) {
    return ram_ + (address - kRamStart);
  }
  stop("core %u %s %u bytes at %#x, outside the call's tiles and the core's own stack and data\n"
       "fix: check the index or the pointer",
       core_, verb(access), size, address);
}

uint32_t Memory::read_register(uint32_t name) const {
  if (device_ != nullptr) return device_->read_register(name);
  switch (name) {
    case xtensa::kSettings: return settings_;
    case xtensa::kStatus: return channel_.unfinished() != 0;
    case xtensa::kDescriptorsPending: return channel_.unfinished();
    default: stop_for_register(core_, Access::kRead, name);
  }
}

void Memory::write_register(uint32_t name, uint32_t value) {
  if (device_ != nullptr) return device_->write_register(name, value);
  switch (name) {
    case xtensa::kSettings: settings_ = value; break;
    case xtensa::kDescriptorStart: next_descriptor_ = value; break;
    case xtensa::kControl: break;
    case xtensa::kShowCharacter: show_character(core_, static_cast<char>(value)); break;
    case xtensa::kDescriptorsReleased:
      for (uint32_t released = 0; released < value; ++released) start_next_copy();
      break;
    case xtensa::kSleepUntilPending:
      channel_.finish_until(static_cast<int32_t>(value));
      clock_.await_copies(value);
      break;
    default: stop_for_register(core_, Access::kWrite, name);
  }
}

void Memory::start_next_copy() {
  xtensa::Descriptor descriptor{};
  if (const uint8_t *bytes = find(next_descriptor_, sizeof descriptor)) {
    memcpy(&descriptor, bytes, sizeof descriptor);
  }
  if (descriptor.kind != xtensa::kDescriptor2d || next_descriptor_ % sizeof descriptor != 0) {
    stop("core %u starts a copy, but there is no 2D descriptor at %#x", core_, next_descriptor_);
  }
  next_descriptor_ += sizeof descriptor;
  channel_.start({descriptor.dst, descriptor.src, descriptor.row_bytes, descriptor.rows,
                  descriptor.src_pitch, descriptor.dst_pitch});
  clock_.start_copy(static_cast<double>(descriptor.row_bytes) * descriptor.rows,
                    descriptor.src >= GP_HBM_START);
}

}  // namespace gpsimd::sim
