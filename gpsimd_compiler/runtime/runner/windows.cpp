#include "windows.hpp"

#include <inttypes.h>

#include "error.hpp"

namespace gpsimd::runner {
namespace {

constexpr unsigned hbm_entries[] = {39, 35, 34, 31, 30, 27, 26, 23, 22, 19, 18, 15, 14, 11};
constexpr uint64_t hbm_start = 0xE0000000, hbm_bytes = 512 << 20, least_window = 16 << 20;
constexpr uint32_t hbm_magic = 0x48424D31;

uint64_t window_size(const Allocation &tensor) {
  const uint64_t last = tensor.chip_address + tensor.size - 1;
  for (uint64_t size = least_window; size <= hbm_bytes; size *= 2)
    if (tensor.chip_address / size == last / size) return size;
  fail("%s has %" PRIu64 " bytes at %#" PRIx64 ", which no aligned window of 512 MB contains\n"
       "  fix: let the kernel load from it, or make it smaller",
       tensor.name.c_str(), tensor.size, tensor.chip_address);
}

}  // namespace

Window sbuf_window(unsigned tpb) {
  constexpr uint64_t bases[] = {0x20, 0x30, 0x60, 0x70};
  return {38, 32 << 20, 0xD0000000, (bases[tpb % 4] + (tpb >= 4 ? 0x8000 : 0)) << 32};
}

HbmLayout lay_out_hbm(const std::vector<Allocation> &tensors) {
  if (tensors.size() > std::size(hbm_entries))
    fail("--hbm names %zu tensors, but the cores can see %zu\n  fix: join some of them",
         tensors.size(), std::size(hbm_entries));
  HbmLayout layout{};
  uint64_t total = 0;
  for (const Allocation &tensor : tensors) {
    const uint64_t size = window_size(tensor);
    layout.windows.push_back(
        {hbm_entries[layout.windows.size()], size, 0, tensor.chip_address & ~(size - 1)});
    total += size;
  }
  if (total > hbm_bytes)
    fail("the --hbm tensors need windows of %" PRIu64 " MB in all, but the cores have 512 MB\n"
         "  fix: map fewer or smaller tensors",
         total >> 20);

  // Largest first, so that alignment wastes nothing.
  uint64_t next = hbm_start;
  for (uint64_t size = hbm_bytes; size >= least_window; size /= 2)
    for (size_t k = 0; k < tensors.size(); ++k) {
      if (layout.windows[k].size != size) continue;
      layout.windows[k].core_address = next;
      layout.table[k] = next + tensors[k].chip_address % size;
      next += size;
    }
  layout.table[15] = hbm_magic;
  return layout;
}

}  // namespace gpsimd::runner
