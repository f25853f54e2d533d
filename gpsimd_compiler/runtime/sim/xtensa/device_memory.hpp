// One core as the device's runtime meets it: all of its data RAM, and an iDMA channel that a
// firmware has used before and will use again. Modelled on a description, not on a device.
#pragma once

#include "../../device/idma.hpp"
#include "memory.hpp"

namespace gpsimd::sim {

// How the firmware has left its channel.
struct Firmware {
  uint32_t done;     // descriptors of its ring that have been processed
  uint32_t pending;  // and those after them that are released but not yet
  bool failed;
};

struct IdmaRegisters {
  uint32_t settings, descriptor_start, current_descriptor;
  uint32_t next_descriptor;  // where fetching goes on, which no register shows
};

class DeviceMemory {
 public:
  DeviceMemory(uint32_t core, const Sbuf &sbuf, const Hbm &hbm, const uint8_t *data,
               uint32_t data_size, const Firmware &firmware);

  uint8_t *reach(Access access, uint32_t address, uint32_t size);

  // Copies advance only while a core polls, so that one that is not waited for stays undone.
  uint32_t read_register(uint32_t name);
  void write_register(uint32_t name, uint32_t value);

  // Stops unless the firmware can go on as if there had been no call.
  void check_given_back() const;

  const IdmaRegisters &registers() const { return registers_; }
  const uint8_t *ram() const { return ram_; }

 private:
  bool is_working() const { return pending_ != 0 || is_landing_; }
  uint32_t state() const;
  void fill_firmware_ring();
  void advance();
  xtensa::Descriptor fetch();
  void land();

  uint32_t core_;
  const Sbuf &sbuf_;
  const Hbm &hbm_;
  uint32_t data_end_;
  bool failed_;
  IdmaRegisters registers_;
  IdmaRegisters expected_;
  uint32_t pending_;
  uint32_t polls_ = 0;
  bool enabled_;
  bool is_landing_ = false;
  xtensa::Descriptor landing_{};
  uint8_t ram_[kRamBytes];
  uint8_t firmware_bytes_[kDataStart - kRamStart];
};

}  // namespace gpsimd::sim
