#include "cores.hpp"

#include <algorithm>
#include <memory>
#include <vector>

#include "core.hpp"

namespace gpsimd::sim {
namespace {
const Core *running_core;
}

Counts run_on_xtensa(const Image &image, Sbuf &sbuf, const Hbm &hbm, const Costs &costs,
                     uint64_t limit) {
  const auto program = std::make_unique<Program>(image.code, image.code_size);
  std::vector<Clock> clocks(GP_NUM_CORES, Clock(costs));
  Sharing sharing(sbuf, kSbufWindow);
  std::unique_ptr<Memory> memories[GP_NUM_CORES];
  std::unique_ptr<Core> cores[GP_NUM_CORES];
  for (uint32_t id = 0; id < GP_NUM_CORES; ++id) {
    memories[id] =
        std::make_unique<Memory>(id, sharing, hbm, clocks[id], image.data, image.data_size);
    cores[id] = std::make_unique<Core>(id, image, *program, *memories[id], clocks[id]);
  }

  uint64_t executed = 0;
  Pause pause = Pause::kReturned;
  const auto take_turn = [&](uint32_t id) {
    Core &core = *cores[id];
    running_core = &core;
    locate_operator = [] { return running_core->trace(); };
    const uint64_t before = core.instructions();
    pause = core.take_turn(limit - before);
    executed += core.instructions() - before;
    return pause;
  };
  run_rounds(sharing, take_turn, [&] {
    double met = 0;
    for (const auto &core : cores) met = std::max(met, core->arrival());
    const double cost = pause == Pause::kScan ? costs.scan : costs.barrier;
    for (const auto &core : cores) core->release_at(met + cost);
  });
  sharing.check_outputs_written();

  double cycles = 0;
  for (const Clock &clock : clocks) cycles = std::max(cycles, clock.now());
  return {executed, cycles};
}

}  // namespace gpsimd::sim
