// The HBM tensors that are mapped for a call. Operators may only read them.
#pragma once

#include "machine.hpp"

namespace gpsimd::sim {

// Addresses count from GP_HBM_START.
class Hbm {
 public:
  Hbm();
  ~Hbm();
  Hbm(const Hbm &) = delete;
  Hbm &operator=(const Hbm &) = delete;

  // Adds a tensor whose bytes are in a file. Both places must be multiples of the page size.
  void map(uint32_t address, uint32_t size, int file, long position);

  uint8_t *bytes() const { return bytes_; }

  // Where these bytes are kept. Stops unless the access is a read within one tensor.
  uint8_t *reach(uint32_t core, Access access, uint32_t address, uint32_t size) const;

 private:
  struct Tensor {
    uint32_t address;
    uint32_t size;
  };

  uint8_t *bytes_;
  Tensor tensors_[GP_HBM_TENSORS] = {};
  uint32_t count_ = 0;
};

}  // namespace gpsimd::sim
