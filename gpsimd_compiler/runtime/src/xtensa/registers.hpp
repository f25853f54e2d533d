// The external registers that RER and WER reach, and the iDMA's descriptors.
#pragma once

#include <stdint.h>

#include "../port.hpp"

namespace gpsimd::xtensa {

enum Register : uint32_t {
  // The iDMA channel, as on a device.
  kSettings = 0x110000,
  kDescriptorStart = 0x110008,
  kDescriptorsPending = 0x11000C,
  kDescriptorsReleased = 0x110010,
  kControl = 0x110014,
  kStatus = 0x110040,

  // Only in the simulator. A write sleeps until the next poll will succeed, so no spin is counted.
  kSleepUntilPending = 0x7F0000,
  kSleepUntilCollective = 0x7F0004,
  // Also only there: takes the text of gp_printf.
  kShowCharacter = 0x7F0040,
};

constexpr uint32_t kSettingsFetchStart = 1u << 7;
constexpr uint32_t kControlEnable = 1;
constexpr uint32_t kDescriptor2d = 0x11;

struct alignas(64) Descriptor {
  uint32_t kind;
  uint32_t src;
  uint32_t dst;
  uint32_t row_bytes;
  int32_t src_pitch;
  int32_t dst_pitch;
  uint32_t rows;
};

inline __attribute__((always_inline)) void describe(Descriptor &descriptor, const Copy &copy) {
  descriptor.kind = kDescriptor2d;
  descriptor.src = copy.src;
  descriptor.dst = copy.dst;
  descriptor.row_bytes = copy.row_bytes;
  descriptor.src_pitch = copy.src_pitch;
  descriptor.dst_pitch = copy.dst_pitch;
  descriptor.rows = copy.rows;
}

}  // namespace gpsimd::xtensa
