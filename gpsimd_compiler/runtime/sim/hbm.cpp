#include "hbm.hpp"

#include <sys/mman.h>

#include "stop.hpp"

namespace gpsimd::sim {

Hbm::Hbm() {
  void *space =
      mmap(nullptr, kHbmBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (space == MAP_FAILED) stop("the simulator cannot reserve addresses for HBM");
  bytes_ = static_cast<uint8_t *>(space);
}

Hbm::~Hbm() { munmap(bytes_, kHbmBytes); }

void Hbm::map(uint32_t address, uint32_t size, int file, long position) {
  const bool fits = count_ < GP_HBM_TENSORS && uint64_t{address} + size <= kHbmBytes;
  if (!fits || (size != 0 && mmap(bytes_ + address, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, file,
                                  position) == MAP_FAILED)) {
    stop("the simulator cannot map HBM tensor %u", count_);
  }
  tensors_[count_++] = {address, size};
}

uint8_t *Hbm::reach(uint32_t core, Access access, uint32_t address, uint32_t size) const {
  if (count_ == 0) {
    stop("core %u %s HBM, but no tensor is mapped\nfix: list the tensor in the kernel's HBM", core,
         verb(access));
  }
  uint32_t nearest = 0;
  int64_t least = INT64_MAX;
  for (uint32_t index = 0; index < count_; ++index) {
    const int64_t byte = int64_t{address} - tensors_[index].address;
    const int64_t away = byte < 0 ? -byte : byte + size - tensors_[index].size;
    if (away < least) {
      least = away;
      nearest = index;
    }
  }
  const auto byte = static_cast<int32_t>(address - tensors_[nearest].address);
  if (access == Access::kWrite) {
    stop("core %u writes byte %d of HBM tensor %u, but mapped tensors are read-only\n"
         "fix: write to an output tile, and let the kernel store it",
         core, byte, nearest);
  }
  if (least > 0) {
    stop("core %u goes outside the mapped tensors: it reads %u bytes at byte %d of HBM tensor %u "
         "(%u bytes)\nfix: check the index, and shorten a copy that reaches the tensor's end",
         core, size, byte, nearest, tensors_[nearest].size);
  }
  return bytes_ + address;
}

}  // namespace gpsimd::sim
