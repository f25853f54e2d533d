#include "cores.hpp"

#include <memory>

#include "core.hpp"

namespace gpsimd::sim {
namespace {
const Core *running_core;
}

uint64_t run_on_xtensa(const Image &image, Sbuf &sbuf, uint64_t limit) {
  const auto program = std::make_unique<Program>(image.code, image.code_size);
  Memory *all_memories[GP_NUM_CORES] = {};
  std::unique_ptr<Memory> memories[GP_NUM_CORES];
  std::unique_ptr<Core> cores[GP_NUM_CORES];
  for (uint32_t id = 0; id < GP_NUM_CORES; ++id) {
    memories[id] = std::make_unique<Memory>(id, sbuf, all_memories, image.data, image.data_size);
    all_memories[id] = memories[id].get();
    cores[id] = std::make_unique<Core>(id, *program, *memories[id], image.entry, image.op);
  }

  uint64_t executed = 0;
  const auto take_turn = [&](uint32_t id) {
    Core &core = *cores[id];
    running_core = &core;
    print_location = [] { running_core->print_backtrace(); };
    const uint64_t before = core.instructions();
    const Pause pause = core.take_turn(limit - executed);
    executed += core.instructions() - before;
    return pause;
  };
  run_rounds(take_turn, [&] { sbuf.pass_barrier(); });
  return executed;
}

}  // namespace gpsimd::sim
