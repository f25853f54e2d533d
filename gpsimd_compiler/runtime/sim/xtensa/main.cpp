// Runs one call on the instruction simulator, and prints how many instructions and cycles it took.
#include <stdlib.h>

#include "../call_file.hpp"
#include "cores.hpp"
#include "device_cores.hpp"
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

// Runs an entry stub of the device's runtime, from the words that follow --device.
void run_device_image(int count, char **words) {
  using namespace gpsimd::sim;
  constexpr int kFirstCost = 11;
  if (count < kFirstCost) {
    stop("usage: --device CODE DATA CALL_FILE DUMP START ENTRY CALLS DONE PENDING FAILED LIMIT "
         "COST=CYCLES...");
  }
  const auto number = [&](int index) { return parse_address(words[index]); };
  static uint8_t code[kCodeBytes], data[kRamBytes];
  Image image{};
  image.code = code;
  image.code_size = read_section(words[0], code);
  image.data = data;
  image.data_size = read_section(words[1], data);
  image.entry = number(5);
  const DeviceRun run{number(4), number(6), {number(7), number(8), number(9) != 0}, number(10)};

  CallFile call(words[2]);
  FILE *dump = fopen(words[3], "wb");
  if (dump == nullptr) stop("the simulator cannot open %s", words[3]);
  run_as_device(image, run, call.sbuf(), call.hbm(),
                parse_costs(words + kFirstCost, count - kFirstCost), dump);
  if (fclose(dump) != 0) stop("the simulator cannot write %s", words[3]);
  call.save();
}

}  // namespace

int main(int argc, char **argv) {
  using namespace gpsimd::sim;
  if (argc > 1 && strcmp(argv[1], "--device") == 0) {
    run_device_image(argc - 2, argv + 2);
    return 0;
  }
  constexpr int kFirstCost = 9;
  if (argc < kFirstCost) {
    stop("usage: %s CODE DATA CALL_FILE ENTRY OPERATOR BARRIER SCAN LIMIT COST=CYCLES...", argv[0]);
  }
  static uint8_t code[kCodeBytes], data[kRamBytes];
  const Image image{code,
                    read_section(argv[1], code),
                    data,
                    read_section(argv[2], data),
                    parse_address(argv[4]),
                    parse_address(argv[5]),
                    parse_address(argv[6]),
                    parse_address(argv[7])};
  const Costs costs = parse_costs(argv + kFirstCost, argc - kFirstCost);

  CallFile call(argv[3]);
  const Counts counts =
      run_on_xtensa(image, call.sbuf(), call.hbm(), costs, strtoull(argv[8], nullptr, 0));
  call.save();
  printf("%llu %.0f\n", static_cast<unsigned long long>(counts.instructions), counts.cycles);
}
