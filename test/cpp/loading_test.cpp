// Calls and programs that Python would have refused, but that a C++ caller can still ask for.
#include <sim/call_file.hpp>
#include <sim/xtensa/cores.hpp>
#include <sim/xtensa/memory.hpp>
#include <vector>

#include "check.hpp"

namespace {

using namespace gpsimd::sim;

constexpr gp_tile kByte{0, 1, 0, 1, GP_UINT8, 1, 1, 1, {1, 0, 0}, {1, 1, 1}};

bool tile_is_refused(uint32_t partition, uint32_t offset, int16_t step) {
  const gp_tile tiles[] = {{partition, 1, offset, 2, GP_UINT8, 1, 1, 0, {step, 0, 0}, {2, 1, 1}},
                           kByte};
  return stops([&] { Sbuf(0, 1, tiles); });
}

void check_tiles() {
  CHECK(!tile_is_refused(127, GP_PARTITION_STRIDE - 2, 1));
  CHECK(tile_is_refused(128, 0, 1));
  CHECK(tile_is_refused(0, GP_PARTITION_STRIDE - 1, 1));
  CHECK(tile_is_refused(0, 0, -1));
  const std::vector<gp_tile> many(11, kByte);
  CHECK(stops([&] { Sbuf(9, 1, many.data()); }));
}

bool file_is_refused(uint16_t outputs, size_t row_bytes) {
  const char *path = "loading_test.call";
  FILE *file = fopen(path, "wb");
  const uint16_t counts[] = {0, outputs, 1};
  fwrite(counts, sizeof counts, 1, file);
  for (int tile = 0; tile <= outputs; ++tile) fwrite(&kByte, sizeof kByte, 1, file);
  for (size_t byte = 0; byte < row_bytes; ++byte) fputc(0, file);
  fclose(file);
  const bool refused = stops([&] { CallFile call(path); });
  remove(path);
  return refused;
}

void check_call_files() {
  CHECK(!file_is_refused(1, 2));
  CHECK(file_is_refused(1, 1));
  CHECK(file_is_refused(20, 21));
  CHECK(stops([] { CallFile call("no-such.call"); }));
}

uint64_t run_empty_function(uint32_t code_size, uint32_t data_size) {
  // entry a1, 32; movi.n a2, 0; retw.n
  static const uint8_t bytes[kRamBytes] = {0x36, 0x41, 0x00, 0x0C, 0x02, 0x1D, 0xF0};
  const gp_tile tiles[] = {kByte, kByte, kByte};  // an output that is an input needs no writing
  Sbuf sbuf(1, 1, tiles);
  const Image image{bytes, code_size, bytes, data_size, 0x10000, 0, 0, 0};
  return run_on_xtensa(image, sbuf, Hbm(), Costs{}, 100).instructions;
}

void check_images() {
  CHECK(run_empty_function(kCodeBytes, 0) == 3 * GP_NUM_CORES);
  CHECK(stops([] { run_empty_function(kCodeBytes + 1, 0); }));
  CHECK(stops([] { run_empty_function(kCodeBytes, kRamBytes); }));
}

void check_costs() {
  const char *words[] = {"issue=1", "load_latency=6"};
  CHECK(stops([&] { parse_costs(words, 2); }));
}

}  // namespace

int main() {
  check_tiles();
  check_call_files();
  check_images();
  check_costs();
}
