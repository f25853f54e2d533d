// The iDMA model: copies finish late and in order, and guard exactly their own bytes.
#include <sim/channel.hpp>

#include "check.hpp"

namespace {

using namespace gpsimd::sim;

constexpr uintptr_t kWindow = 0xD0000000;

struct Ram final : LocalMemory {
  uint8_t *find(uintptr_t address, uint32_t size) override {
    return address + size <= sizeof bytes ? bytes + address : nullptr;
  }
  uint8_t bytes[64] = {};
};

constexpr gp_tile kTiles[] = {{0, 2, 0, 8, GP_UINT8, 1, 1, 1, {1, 0, 0}, {8, 1, 1}},
                              {0, 1, 64, 256, GP_INT32, 4, 1, 1, {1, 0, 0}, {256, 1, 1}}};

struct Fixture {
  Ram ram;
  Sbuf sbuf{0, 1, kTiles};
  Hbm hbm;
  Sharing sharing{sbuf, kWindow};
  Channel channel{0, sharing, hbm, GP_HBM_START, ram};
};

bool is_refused(const Channel &channel, Access access, uintptr_t address, uint32_t size) {
  return stops([&] { channel.check_untouched(access, address, size); });
}

void check_the_ring_cannot_overflow() {
  Fixture f;
  const auto start = [&] { f.channel.start({0, 8, 1, 1, 0, 0}); };
  for (uint32_t slot = 0; slot < gpsimd::kCopySlots; ++slot) start();
  CHECK(stops(start));
}

void check_copies_finish_late_and_in_order() {
  Fixture f;
  f.sbuf.row(0, 0)[0] = 7;
  f.channel.start({0, kWindow, 1, 1, 0, 0});
  f.channel.start({kWindow + GP_PARTITION_STRIDE, 0, 1, 1, 0, 0});
  f.channel.finish_until(2);
  CHECK(f.ram.bytes[0] == 0);
  f.channel.finish_until(1);
  CHECK(f.ram.bytes[0] == 7 && f.sbuf.row(0, 1)[0] == 0);
  f.channel.finish_until(0);
  CHECK(f.sbuf.row(0, 1)[0] == 7);
}

void check_only_the_rows_of_a_copy_are_guarded(uintptr_t first_row, int32_t pitch) {
  Fixture f;
  f.channel.start({first_row, 48, 3, 3, 0, pitch});  // writes 8-10, 16-18 and 24-26 from 48-50
  for (uintptr_t address = 0; address < 56; ++address) {
    const bool written = address >= 8 && address < 32 && address % 8 < 3;
    const bool read = address >= 48 && address < 51;
    CHECK(is_refused(f.channel, Access::kRead, address, 1) == written);
    CHECK(is_refused(f.channel, Access::kWrite, address, 1) == (written || read));
  }
  CHECK(is_refused(f.channel, Access::kRead, 13, 4));
  CHECK(!is_refused(f.channel, Access::kRead, 12, 4));
}

}  // namespace

int main() {
  check_the_ring_cannot_overflow();
  check_copies_finish_late_and_in_order();
  check_only_the_rows_of_a_copy_are_guarded(8, 8);
  check_only_the_rows_of_a_copy_are_guarded(24, -8);
}
