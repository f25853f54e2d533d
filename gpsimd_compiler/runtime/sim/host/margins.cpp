#include "margins.hpp"

#include <sys/mman.h>
#include <unistd.h>

// Weak, so that one build of the simulator serves operators with and without sanitizers.
extern "C" __attribute__((weak)) void __asan_poison_memory_region(const volatile void *, size_t);

namespace gpsimd::sim {
namespace {

// Calls `visit(first, size)` on each stretch that shares a page with a tile but is in none.
template <typename Visit>
void for_each_margin(const Sbuf &sbuf, Visit visit) {
  const uint32_t page = static_cast<uint32_t>(sysconf(_SC_PAGESIZE));
  sbuf.for_each_row([&](uint8_t *row, uint32_t size) {
    const uint32_t first = static_cast<uint32_t>(row - sbuf.bytes()), end = first + size;
    const uint32_t page_first = first / page * page, page_end = (end + page - 1) / page * page;
    // The gap after a row is that row's to visit, unless it starts on an earlier page.
    if (sbuf.next_in_tile(page_first, first) == first) visit(page_first, first - page_first);
    visit(end, sbuf.next_in_tile(end, page_end) - end);
  });
}

}  // namespace

bool sanitized() { return __asan_poison_memory_region != nullptr; }

void poison_margins(const Sbuf &sbuf) {
  for_each_margin(sbuf, [&](uint32_t first, uint32_t size) {
    memset(sbuf.bytes() + first, kPoison, size);
  });
}

void forbid_other_pages(const Sbuf &sbuf) {
  const uintptr_t page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  mprotect(sbuf.bytes(), kSbufBytes, PROT_NONE);
  sbuf.for_each_row([&](uint8_t *row, uint32_t size) {
    const uintptr_t before = reinterpret_cast<uintptr_t>(row) % page;
    mprotect(row - before, before + size, PROT_READ | PROT_WRITE);
  });
  if (!sanitized()) return;
  for_each_margin(sbuf, [&](uint32_t first, uint32_t size) {
    __asan_poison_memory_region(sbuf.bytes() + first, size);
  });
}

void check_margins(const Sbuf &sbuf) {
  for_each_margin(sbuf, [&](uint32_t first, uint32_t size) {
    for (uint32_t address = first; address < first + size; ++address) {
      if (sbuf.bytes()[address] == kPoison) continue;
      stop("a core stored outside the call's tiles, at %s\n"
           "fix: run it on xtensa or with sanitizers to find the line",
           sbuf.describe(address).chars);
    }
  });
}

}  // namespace gpsimd::sim
