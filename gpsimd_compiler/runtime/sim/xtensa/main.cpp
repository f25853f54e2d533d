// Runs one call on the instruction simulator, and prints how many instructions it took.
#include <stdlib.h>

#include "../call_file.hpp"
#include "cores.hpp"
#include "memory.hpp"

namespace {

template <size_t Capacity>
uint32_t read_section(const char *path, uint8_t (&bytes)[Capacity]) {
  FILE *file = fopen(path, "rb");
  if (file == nullptr) gpsimd::sim::stop("the simulator cannot open %s", path);
  const size_t size = fread(bytes, 1, Capacity, file);
  if (fgetc(file) != EOF) gpsimd::sim::stop("%s has more than %zu bytes", path, Capacity);
  fclose(file);
  return static_cast<uint32_t>(size);
}

uint32_t parse_address(const char *text) {
  return static_cast<uint32_t>(strtoul(text, nullptr, 0));
}

}  // namespace

int main(int argc, char **argv) {
  using namespace gpsimd::sim;
  if (argc != 7) stop("usage: %s CODE DATA CALL_FILE ENTRY OPERATOR LIMIT", argv[0]);
  static uint8_t code[kCodeBytes], data[kRamBytes];
  const Image image{code,
                    read_section(argv[1], code),
                    data,
                    read_section(argv[2], data),
                    parse_address(argv[4]),
                    parse_address(argv[5])};

  CallFile call(argv[3]);
  const unsigned long long executed =
      run_on_xtensa(image, call.sbuf(), strtoull(argv[6], nullptr, 0));
  call.save();
  printf("%llu\n", executed);
}
