// A core's iDMA channel, which belongs to the firmware and is only borrowed.
#pragma once

#include "../src/xtensa/registers.hpp"

namespace gpsimd::device {

// Beside those of xtensa::Register: the address of the last descriptor processed, or 0.
constexpr uint32_t kCurrentDescriptor = 0x110044;

constexpr uint32_t kDescriptor1d = 0x01;
constexpr uint32_t kDescriptorWords = 16;
constexpr uint32_t kDescriptorBytes = 4 * kDescriptorWords;

// The low bits of STATUS.
enum State : uint32_t { kIdle = 0, kStandby = 1, kBusy = 2, kDone = 3, kHalted = 4, kError = 5 };
constexpr uint32_t kStateMask = 7;

// Ends a call: restores the channel if it was borrowed. Returns the bits for the call's status.
uint32_t give_back_channel();

}  // namespace gpsimd::device
