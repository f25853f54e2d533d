// Which translation entry shows SBUF and each HBM tensor to the cores, and at which address.
#pragma once

#include <stdint.h>

#include <string>
#include <vector>

namespace gpsimd::runner {

// The cores see `size` bytes of the chip's addresses from `chip_address` on, at `core_address`.
struct Window {
  unsigned entry;
  uint64_t size, core_address, chip_address;
};

struct Allocation {
  std::string name;
  uint64_t chip_address, size;
};

struct HbmLayout {
  std::vector<Window> windows;
  uint32_t table[16];  // the value of the kernel's gp_hbm argument
};

Window sbuf_window(unsigned tpb);
HbmLayout lay_out_hbm(const std::vector<Allocation> &tensors);

}  // namespace gpsimd::runner
