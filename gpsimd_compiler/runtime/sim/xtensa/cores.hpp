// Runs an operator's Xtensa code as eight cores.
#pragma once

#include "../sbuf.hpp"

namespace gpsimd::sim {

// The two sections that src/xtensa/operators.ld lays out, and two addresses in the code.
struct Image {
  const uint8_t *code;
  uint32_t code_size;
  const uint8_t *data;
  uint32_t data_size;
  uint32_t entry;  // of gp_run_operator
  uint32_t op;
};

// Returns the instructions that all cores executed. A broken rule, or needing more than `limit`
// instructions, ends this process through `stop`.
uint64_t run_on_xtensa(const Image &image, Sbuf &sbuf, uint64_t limit);

}  // namespace gpsimd::sim
