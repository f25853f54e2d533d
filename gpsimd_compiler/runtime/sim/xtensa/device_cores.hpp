// Runs the device's runtime as a firmware would, on eight cores that interleave and really poll.
#pragma once

#include <stdio.h>

#include "cores.hpp"
#include "device_memory.hpp"

namespace gpsimd::sim {

struct DeviceRun {
  uint32_t start;  // the address of _start
  uint32_t calls;  // of the entry stub at `Image::entry`
  Firmware firmware;
  uint64_t limit;  // on the instructions of one core in one call
};

// Calls `_start` and then the stub. Writes each core's IdmaRegisters and data RAM to `dump`.
void run_as_device(const Image &image, const DeviceRun &run, Sbuf &sbuf, const Hbm &hbm,
                   const Costs &costs, FILE *dump);

}  // namespace gpsimd::sim
