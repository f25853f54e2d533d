// A copy that has been started and not yet waited for.
#pragma once

#include "../src/port.hpp"
#include "machine.hpp"
#include "stop.hpp"

namespace gpsimd::sim {

// One side of a copy.
class Rows {
 public:
  Rows() = default;
  Rows(uintptr_t first, int32_t pitch, const Copy &copy)
      : first_(first), pitch_(pitch), row_bytes_(copy.row_bytes) {
    const uintptr_t last = start(copy.rows - 1);
    lowest_ = pitch < 0 ? last : first;
    end_ = (pitch < 0 ? first : last) + row_bytes_;
  }

  uintptr_t start(uint32_t row) const { return first_ + static_cast<uintptr_t>(pitch_ * row); }

  // Whether [address, address + size) meets any row.
  bool meet(uintptr_t address, uint32_t size) const {
    if (address >= end_ || address + size <= lowest_) return false;
    if (pitch_ == 0) return true;
    // Of the rows that start before the access ends, the last reaches furthest.
    const uintptr_t stride = static_cast<uintptr_t>(pitch_ < 0 ? -pitch_ : pitch_);
    return address < lowest_ + (address + size - 1 - lowest_) / stride * stride + row_bytes_;
  }

 private:
  uintptr_t first_ = 0;
  intptr_t pitch_ = 0;
  uint32_t row_bytes_ = 0;
  uintptr_t lowest_ = 0;
  uintptr_t end_ = 0;
};

struct PendingCopy {
  Rows source, destination;
  uint32_t rows, row_bytes;
  uint32_t ticket;
  Trace started;

  // Whether an access could see the copy half done, or spoil it. Two reads never conflict.
  bool conflicts(Access access, uintptr_t address, uint32_t size) const {
    return destination.meet(address, size) ||
           (access == Access::kWrite && source.meet(address, size));
  }

  // What the copy does to bytes that conflict with it.
  Access access_to(uintptr_t address, uint32_t size) const {
    return destination.meet(address, size) ? Access::kWrite : Access::kRead;
  }
};

}  // namespace gpsimd::sim
