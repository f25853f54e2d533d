#include "channel.hpp"

namespace gpsimd::sim {

uint8_t *Channel::claim(Access access, uintptr_t address, uint32_t size) {
  if (address - hbm_window_ < kHbmBytes) {
    return hbm_.reach(core_, access, static_cast<uint32_t>(address - hbm_window_), size);
  }
  if (address - sharing_.window() >= kSbufBytes) {
    if (uint8_t *bytes = local_.find(address, size)) return bytes;
    stop("a copy on core %u %s %u bytes at %#zx, outside the call's tiles and the core's own "
         "stack and data\n"
         "fix: check the partition, the row count and the size of the local buffer",
         core_, verb(access), size, static_cast<size_t>(address));
  }
  const Sbuf &sbuf = sharing_.sbuf();
  const uint32_t in_sbuf = static_cast<uint32_t>(address - sharing_.window());
  if (!sbuf.holds(in_sbuf, size)) {
    stop("a copy on core %u goes outside the call's tiles: it %s %u bytes at %s\n"
         "fix: keep every row of the copy within one tile",
         core_, verb(access), size, sbuf.describe(in_sbuf).chars);
  }
  sharing_.record(core_, access, in_sbuf, size);
  return sbuf.bytes() + in_sbuf;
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
  const Rows source(copy.src, copy.src_pitch, copy), destination(copy.dst, copy.dst_pitch, copy);
  for (uint32_t row = 0; row < copy.rows; ++row) {
    claim(Access::kRead, source.start(row), copy.row_bytes);
    claim(Access::kWrite, destination.start(row), copy.row_bytes);
  }
  const uint32_t slot = started_++ % kCopySlots;
  ring_[slot] = {source, destination, copy.rows, copy.row_bytes, started_, here()};
}

void Channel::finish_until(int32_t left) {
  if (left < 0) {
    stop("core %u waits for ticket %u, but its last copy has ticket %u\n"
         "fix: pass c.dma_wait a ticket that this core got in this call",
         core_, started_ - static_cast<uint32_t>(left), started_);
  }
  while (unfinished() > static_cast<uint32_t>(left)) {
    const PendingCopy &copy = ring_[finished_++ % kCopySlots];
    // Claimed a second time, since a barrier or a return may have come between start and finish.
    for (uint32_t row = 0; row < copy.rows; ++row) {
      const uint32_t size = copy.row_bytes;
      const uint8_t *src = claim(Access::kRead, copy.source.start(row), size);
      memmove(claim(Access::kWrite, copy.destination.start(row), size), src, size);
    }
  }
}

void Channel::enter_collective() const {
  Arrival &arrival = sharing_.arrival(core_);
  arrival.place = here();
  arrival.unfinished = unfinished();
  for (uint32_t index = 0; index < unfinished(); ++index) {
    arrival.copies[index] = ring_[(finished_ + index) % kCopySlots];
  }
}

uint8_t *Channel::reach_sbuf(Access access, uintptr_t address, uint32_t size) {
  const Sbuf &sbuf = sharing_.sbuf();
  const uint32_t in_sbuf = static_cast<uint32_t>(address - sharing_.window());
  if (!sbuf.holds(in_sbuf, size)) {
    stop("core %u %s outside the call's tiles, at %s\nfix: check the partition and the index",
         core_, verb(access), sbuf.describe(sbuf.first_outside(in_sbuf, size)).chars);
  }
  check_untouched(access, address, size);
  sharing_.record(core_, access, in_sbuf, size);
  return sbuf.bytes() + in_sbuf;
}

void Channel::stop_for_early_use(const PendingCopy &copy, Access access, uintptr_t address,
                                 uint32_t size) const {
  stop("core %u %s bytes that an unfinished copy %s: it has not waited for ticket %u%s\n"
       "fix: call c.dma_wait on that ticket first, or c.dma_wait_all()",
       core_, verb(access), verb(copy.access_to(address, size)), copy.ticket,
       copy.started.text().chars);
}

}  // namespace gpsimd::sim
