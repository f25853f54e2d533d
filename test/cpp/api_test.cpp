// The parts of gp:: that are plain arithmetic: work splits and tile views.
#include <gpsimd/gpsimd.hpp>
#include <vector>

#include "check.hpp"

namespace {

using Numbers = std::vector<uint32_t>;

// The size of each core's range, having checked that the ranges follow one another from 0.
template <typename Split>
Numbers shares(Split split) {
  Numbers sizes;
  gp_call call{};
  for (uint32_t next = 0; call.core < GP_NUM_CORES; ++call.core) {
    const gp::Range range = split(gp::Call(&call));
    for (uint32_t index : range) CHECK(index == next++);
    CHECK(range.hi == next);
    sizes.push_back(range.size());
  }
  return sizes;
}

void check_splits() {
  CHECK(shares([](gp::Call c) { return c.split(0); }) == Numbers(8, 0));
  CHECK(shares([](gp::Call c) { return c.split(9); }) == Numbers({2, 2, 2, 2, 1, 0, 0, 0}));
  CHECK(shares([](gp::Call c) { return c.split(60); }) == Numbers({8, 8, 8, 8, 8, 8, 8, 4}));
  CHECK(shares([](gp::Call c) { return c.split_aligned(130, 16); }) ==
        Numbers({32, 32, 32, 32, 2, 0, 0, 0}));
}

Numbers block_bounds(uint32_t core, uint32_t n, uint32_t rows) {
  gp_call call{};
  call.core = core;
  Numbers bounds;
  for (gp::Range block : gp::Call(&call).blocks(n, rows)) {
    bounds.insert(bounds.end(), {block.lo, block.hi});
  }
  return bounds;
}

void check_blocks() {
  CHECK(block_bounds(1, 128, 7) == Numbers({16, 23, 23, 30, 30, 32}));
  CHECK(block_bounds(1, 16, 0) == Numbers({2, 3, 3, 4}));
  CHECK(block_bounds(1, 128, UINT32_MAX) == Numbers({16, 32}));
  CHECK(block_bounds(7, 9, 4).empty());
}

void check_strided_tile() {
  const gp_tile desc{32, 20, 64, 6, GP_INT16, 2, 2, 0, {2, 10, 0}, {3, 2, 1}};
  const gp::Tile<int16_t> tile(&desc);
  CHECK(tile.partitions() == 20 && tile.elems() == 6 && !tile.contiguous() && tile.span() == 15);
  const int32_t offsets[] = {0, 2, 4, 10, 12, 14};
  for (uint32_t i = 0; i < 6; ++i) CHECK(tile.offset(i) == offsets[i]);

  gp_host_sbuf_window = 0xD0000000;
  CHECK(reinterpret_cast<uintptr_t>(tile.ptr(1, 4)) == 0xD0000000 + 33 * 0x40000 + 64 + 24);
  CHECK(shares([&](gp::Call c) { return c.partitions(tile); }) ==
        Numbers({3, 3, 3, 3, 3, 3, 2, 0}));
}

void check_only_the_element_size_matters() {
  const gp_tile desc{0, 1, 0, 1, GP_INT32, 4, 1, 1, {1, 0, 0}, {1, 1, 1}};
  const gp_site site{0, 1, 1, 0};
  gp_call call{};
  call.site = &site;
  call.in = call.out = &desc;
  const gp::Call c(&call);
  c.in<gp::f32>(0);
  CHECK(call.status == 0);
  c.fail(32);
  c.out<uint8_t>(0);
  CHECK(call.status == (32 | 2));
}

}  // namespace

int main() {
  check_splits();
  check_blocks();
  check_strided_tile();
  check_only_the_element_size_matters();
}
