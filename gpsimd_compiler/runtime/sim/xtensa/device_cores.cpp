#include "device_cores.hpp"

#include <memory>

#include "core.hpp"

namespace gpsimd::sim {
namespace {

constexpr uint32_t kFirmwareContext = 0x80878;

// What a core keeps from one call to the next.
struct Resident {
  Resident(uint32_t id, const Image &image, const Firmware &firmware, Sharing &sharing,
           const Hbm &hbm, const Costs &costs)
      : clock(costs),
        device(id, sharing.sbuf(), hbm, image.data, image.data_size, firmware),
        memory(id, sharing, hbm, clock, image.data, image.data_size) {
    memory.defer_to(device);
  }

  Clock clock;
  DeviceMemory device;
  Memory memory;
};

using Residents = std::unique_ptr<Resident>[GP_NUM_CORES];

// Calls `image.entry` on every core. Returns what they return, ORed.
uint32_t call_on_all(const Image &image, Program &program, Residents &residents, uint64_t limit) {
  std::unique_ptr<Core> cores[GP_NUM_CORES];
  for (uint32_t id = 0; id < GP_NUM_CORES; ++id) {
    cores[id] =
        std::make_unique<Core>(id, image, program, residents[id]->memory, residents[id]->clock);
  }
  uint32_t results = 0;
  for (uint32_t running = GP_NUM_CORES; running != 0;) {
    for (uint32_t id = 0; id < GP_NUM_CORES; ++id) {
      if (cores[id] == nullptr) continue;
      // Low cores are far slower, so that a core that does not wait for them shows.
      if (cores[id]->run(3 + 29 * id)) {
        results |= cores[id]->result();
        cores[id].reset();
        --running;
      } else if (cores[id]->instructions() > limit) {
        stop("core %u timed out: it was still running at the limit on instructions", id);
      }
    }
  }
  return results;
}

}  // namespace

void run_as_device(const Image &image, const DeviceRun &run, Sbuf &sbuf, const Hbm &hbm,
                   const Costs &costs, FILE *dump) {
  const auto program = std::make_unique<Program>(image.code, image.code_size);
  Sharing unused(sbuf, kSbufWindow);
  Residents residents;
  for (uint32_t id = 0; id < GP_NUM_CORES; ++id) {
    residents[id] = std::make_unique<Resident>(id, image, run.firmware, unused, hbm, costs);
  }

  Image loading = image;
  loading.entry = run.start;
  loading.op = kFirmwareContext;  // the first argument
  if (call_on_all(loading, *program, residents, run.limit) != 0) stop("_start does not return 0");

  for (uint32_t call = 0; call < run.calls; ++call) {
    memset(sbuf.row(sbuf.tile_count() - 1, 0), 0, 4 * kScratchWords);
    call_on_all(image, *program, residents, run.limit);
    for (const auto &resident : residents) resident->device.check_given_back();
  }
  for (const auto &resident : residents) {
    fwrite(&resident->device.registers(), sizeof(IdmaRegisters), 1, dump);
    fwrite(resident->device.ram(), 1, kRamBytes, dump);
  }
}

}  // namespace gpsimd::sim
