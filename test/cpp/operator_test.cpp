// The paper's vector add, built with gpsimd_add_operator and run as eight cores.
#include <sim/host/cores.hpp>

#include "check.hpp"

GPSIMD_OP(vadd_i32);

namespace {

constexpr uint16_t kElements = 512;

constexpr gp_tile dense(uint32_t partitions, uint32_t offset, uint16_t elements) {
  return {0, partitions, offset, elements, GP_INT32, 4, 1, 1, {1, 0, 0}, {elements, 1, 1}};
}

}  // namespace

int main() {
  const gp_tile tiles[] = {dense(128, 0, kElements), dense(128, 4096, kElements),
                           dense(128, 8192, kElements),
                           dense(1, 12288, gpsimd::sim::kScratchWords)};
  gpsimd::sim::Sbuf sbuf(2, 1, tiles);
  const auto row = [&](uint32_t tile, int32_t p) {
    return reinterpret_cast<int32_t *>(sbuf.row(tile, static_cast<uint32_t>(p)));
  };
  for (int32_t p = 0; p < 128; ++p) {
    for (int32_t i = 0; i < kElements; ++i) {
      row(0, p)[i] = 1000 * p;
      row(1, p)[i] = -i;
    }
  }

  gpsimd::sim::run_on_host(vadd_i32, sbuf, /*seconds=*/10);

  for (int32_t p = 0; p < 128; ++p) {
    for (int32_t i = 0; i < kElements; ++i) CHECK(row(2, p)[i] == 1000 * p - i);
  }
}
