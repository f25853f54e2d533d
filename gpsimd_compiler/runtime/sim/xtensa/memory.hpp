// What one core can load, store and copy: its own stack and data, the call's tiles, and HBM.
#pragma once

#include "../../src/xtensa/registers.hpp"
#include "../channel.hpp"
#include "clock.hpp"

namespace gpsimd::sim {

// Addresses as on a device.
constexpr uint32_t kRamStart = 0x80000;
constexpr uint32_t kRamBytes = 0x40000;
constexpr uint32_t kDataStart = 0x82000;
constexpr uint32_t kStackTop = 0xB9A20;
constexpr uint32_t kStackLimit = kStackTop - kStackBytes;
constexpr uint32_t kSbufWindow = 0xD0000000;

// The call's gp_site and its tiles' descriptors lie apart from the stack, read-only.
constexpr uint32_t kSiteAddress = 0xBC000;
constexpr uint32_t kTilesAddress = kSiteAddress + sizeof(gp_site);

class DeviceMemory;

class Memory final : public LocalMemory {
 public:
  Memory(uint32_t core, Sharing &sharing, const Hbm &hbm, Clock &clock, const uint8_t *data,
         uint32_t data_size);

  // From now on `device` serves every access, without the checks on races and unfinished copies.
  void defer_to(DeviceMemory &device) { device_ = &device; }

  const Channel &channel() const { return channel_; }

  template <typename T>
  T load(uint32_t address) {
    T value;
    memcpy(&value, reach(Access::kRead, address, sizeof value), sizeof value);
    return value;
  }

  template <typename T>
  void store(uint32_t address, T value) {
    memcpy(reach(Access::kWrite, address, sizeof value), &value, sizeof value);
  }

  // The iDMA's registers.
  uint32_t read_register(uint32_t name) const;
  void write_register(uint32_t name, uint32_t value);

  uint8_t *find(uintptr_t address, uint32_t size) override;

 private:
  uint8_t *reach(Access access, uint32_t address, uint32_t size);
  void start_next_copy();

  uint32_t core_;
  const Hbm &hbm_;
  Clock &clock_;
  Channel channel_;
  DeviceMemory *device_ = nullptr;
  uint32_t data_end_;
  uint32_t tiles_end_;
  uint32_t settings_ = 0;
  uint32_t next_descriptor_ = 0;
  uint8_t ram_[kRamBytes];
};

}  // namespace gpsimd::sim
