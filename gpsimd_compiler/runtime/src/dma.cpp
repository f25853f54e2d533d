// Tickets, and the ring of copy descriptors.
#include "port.hpp"

namespace {
uint32_t last_ticket;  // like all static data, private to a core
}

void gpsimd::reset_copies() { last_ticket = 0; }

uint32_t gp_dma_2d(volatile void *dst, const volatile void *src, uint32_t row_bytes,
                   uint32_t nrows, int32_t src_pitch, int32_t dst_pitch) {
  const uint32_t slot = last_ticket % gpsimd::kCopySlots;
  // The ring does not wrap: the channel can only be pointed back at slot 0 while it is idle.
  if (slot == 0) gp_dma_wait_all();
  gpsimd::port::start_copy(slot, {reinterpret_cast<uintptr_t>(dst),
                                  reinterpret_cast<uintptr_t>(src), row_bytes, nrows, src_pitch,
                                  dst_pitch});
  return ++last_ticket;
}

void gp_dma_wait(uint32_t ticket) {
  if (last_ticket != 0) gpsimd::port::await_copies(static_cast<int32_t>(last_ticket - ticket));
}

void gp_dma_wait_all() { gp_dma_wait(last_ticket); }

uint32_t gp_dma_status() { return gpsimd::port::copy_status(); }
