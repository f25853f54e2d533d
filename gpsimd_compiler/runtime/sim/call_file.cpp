#include "call_file.hpp"

namespace gpsimd::sim {
namespace {

FILE *open_call(const char *path) {
  FILE *file = fopen(path, "r+b");
  if (file == nullptr) stop("the simulator cannot open %s", path);
  return file;
}

void read_exactly(FILE *file, void *destination, size_t size) {
  if (fread(destination, 1, size, file) != size) stop("the call file is cut short");
}

Sbuf read_tiles(FILE *file) {
  uint16_t counts[3];
  read_exactly(file, counts, sizeof counts);
  const auto [inputs, outputs, is_cleared] = counts;
  if (inputs > GP_MAX_ARGS || outputs > GP_MAX_ARGS) stop("the call file has too many tiles");
  gp_tile tiles[2 * GP_MAX_ARGS + 1];
  read_exactly(file, tiles, (inputs + outputs + 1u) * sizeof(gp_tile));
  return Sbuf(inputs, outputs, tiles, is_cleared != 0);
}

void map_tensors(FILE *file, Hbm &hbm) {
  constexpr long kAlignment = 64 << 10;
  uint32_t header[2];
  while (fread(header, sizeof header, 1, file) == 1) {
    const auto [address, size] = header;
    const long position = (ftell(file) + kAlignment - 1) / kAlignment * kAlignment;
    hbm.map(address - GP_HBM_START, size, fileno(file), position);
    fseek(file, position + size, SEEK_SET);
  }
}

}  // namespace

CallFile::CallFile(const char *path)
    : file_(open_call(path)), sbuf_(read_tiles(file_)), rows_position_(ftell(file_)) {
  sbuf_.for_each_row([&](uint8_t *row, uint32_t size) { read_exactly(file_, row, size); });
  map_tensors(file_, hbm_);
}

void CallFile::save() {
  fseek(file_, rows_position_, SEEK_SET);
  sbuf_.for_each_row([&](uint8_t *row, uint32_t size) { fwrite(row, 1, size, file_); });
  if (fflush(file_) != 0 || ferror(file_)) stop("the simulator cannot write its results");
}

}  // namespace gpsimd::sim
