// Runs an operator's Xtensa code as eight cores.
#pragma once

#include "../hbm.hpp"
#include "../sbuf.hpp"
#include "clock.hpp"

namespace gpsimd::sim {

// The two sections that src/xtensa/operators.ld lays out, and some addresses in the code.
struct Image {
  const uint8_t *code;
  uint32_t code_size;
  const uint8_t *data;
  uint32_t data_size;
  uint32_t entry;  // of gp_run_operator
  uint32_t op;
  uint32_t barrier;  // of gp_barrier
  uint32_t scan;     // of gp_exscan_add_u32
};

struct Counts {
  uint64_t instructions;  // of all cores
  double cycles;          // from dispatch to the return of the last core
};

// A broken rule, or a core that needs over `limit` instructions, ends this process through `stop`.
Counts run_on_xtensa(const Image &image, Sbuf &sbuf, const Hbm &hbm, const Costs &costs,
                     uint64_t limit);

}  // namespace gpsimd::sim
