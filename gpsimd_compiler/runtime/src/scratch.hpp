// The runtime's part of the scratch tile, which is zeroed before every call.
#pragma once

#include "port.hpp"

namespace gpsimd {

struct Scratch {
  uint32_t arrivals[GP_NUM_CORES];
  uint32_t choosing[GP_NUM_CORES];
  uint32_t tickets[GP_NUM_CORES];
  // Used in turn, so that a fast core cannot overwrite what a slow one has yet to read.
  uint32_t contributions[4][GP_NUM_CORES];
};

static_assert(sizeof(Scratch) <= 4 * GP_SHARED_FIRST_WORD);

inline volatile Scratch &scratch_of(const gp_call *call) {
  return *static_cast<volatile Scratch *>(gp_row(call->scratch, 0));
}

}  // namespace gpsimd
