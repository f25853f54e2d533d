#include "channel.hpp"

namespace gpsimd::sim {
namespace {

uintptr_t row_address(uintptr_t first, int32_t pitch, uint32_t row) {
  return first + static_cast<uintptr_t>(intptr_t{pitch} * row);
}

// Whether [address, address + size) meets any row of one side of a copy.
bool meets_rows(const Copy &copy, uintptr_t first, int32_t pitch, uintptr_t address,
                uint32_t size) {
  const uintptr_t last = row_address(first, pitch, copy.rows - 1);
  const uintptr_t lowest = pitch < 0 ? last : first, highest = pitch < 0 ? first : last;
  if (address + size <= lowest || address >= highest + copy.row_bytes) return false;
  if (pitch == 0) return true;
  // Of the rows that start before the access ends, the last reaches furthest.
  const uintptr_t stride = static_cast<uintptr_t>(pitch < 0 ? -intptr_t{pitch} : pitch);
  const uintptr_t start = lowest + (address + size - 1 - lowest) / stride * stride;
  return address < start + copy.row_bytes;
}

}  // namespace

uint8_t *Channel::claim(Access access, uintptr_t address, uint32_t size) {
  if (address - windows_.hbm < kHbmBytes) {
    return hbm_.reach(core_, access, static_cast<uint32_t>(address - windows_.hbm), size);
  }
  if (address - windows_.sbuf >= kSbufBytes) {
    if (uint8_t *bytes = local_.find(address, size)) return bytes;
    stop("a copy on core %u %s %u bytes at %#zx, outside the call's tiles and the core's own "
         "stack and data\n"
         "fix: check the partition, the row count and the size of the local buffer",
         core_, verb(access), size, static_cast<size_t>(address));
  }
  const uint32_t in_sbuf = static_cast<uint32_t>(address - windows_.sbuf);
  if (!sbuf_.holds(in_sbuf, size)) {
    stop("a copy on core %u goes outside the call's tiles: it %s %u bytes at %s\n"
         "fix: keep every row of the copy within one tile",
         core_, verb(access), size, sbuf_.describe(in_sbuf).chars);
  }
  sbuf_.record_copy(core_, access, in_sbuf, size);
  return sbuf_.bytes() + in_sbuf;
}

void Channel::start(const Copy &copy) {
  if (copy.row_bytes == 0 || copy.rows == 0) {
    stop("core %u starts a zero-length copy (%u rows of %u bytes), which no device has tried\n"
         "fix: skip the copy when a core has no work",
         core_, copy.rows, copy.row_bytes);
  }
  if (copy.row_bytes > kCopyRowBytes) {
    stop("core %u copies a row of %u bytes, but the longest known to work has %u\n"
         "fix: split the row into several copies",
         core_, copy.row_bytes, kCopyRowBytes);
  }
  if (unfinished() == kCopySlots) stop("core %u overruns its ring of copy descriptors", core_);
  for (uint32_t row = 0; row < copy.rows; ++row) {
    claim(Access::kRead, row_address(copy.src, copy.src_pitch, row), copy.row_bytes);
    claim(Access::kWrite, row_address(copy.dst, copy.dst_pitch, row), copy.row_bytes);
  }
  ring_[started_++ % kCopySlots] = copy;
}

void Channel::finish_until(int32_t left) {
  if (left < 0) {
    stop("core %u waits for ticket %u, but its last copy has ticket %u\n"
         "fix: pass c.dma_wait a ticket that this core got in this call",
         core_, started_ - static_cast<uint32_t>(left), started_);
  }
  while (unfinished() > static_cast<uint32_t>(left)) {
    const Copy &copy = ring_[finished_++ % kCopySlots];
    // Claimed a second time, since a barrier or a return may have come between start and finish.
    for (uint32_t row = 0; row < copy.rows; ++row) {
      const uint32_t size = copy.row_bytes;
      const uint8_t *src = claim(Access::kRead, row_address(copy.src, copy.src_pitch, row), size);
      memmove(claim(Access::kWrite, row_address(copy.dst, copy.dst_pitch, row), size), src, size);
    }
  }
}

void Channel::check_untouched(uint32_t core, Access access, uintptr_t address,
                              uint32_t size) const {
  for (uint32_t index = finished_; index != started_; ++index) {
    const Copy &copy = ring_[index % kCopySlots];
    const bool written = meets_rows(copy, copy.dst, copy.dst_pitch, address, size);
    const bool spoiled =
        access == Access::kWrite && meets_rows(copy, copy.src, copy.src_pitch, address, size);
    if (!written && !spoiled) continue;
    stop("core %u %s bytes that an unfinished copy %s (ticket %u of core %u)\n"
         "fix: call c.dma_wait on that ticket first",
         core, verb(access), verb(written ? Access::kWrite : Access::kRead), index + 1, core_);
  }
}

}  // namespace gpsimd::sim
