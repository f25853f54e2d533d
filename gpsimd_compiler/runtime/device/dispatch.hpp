// What the generated site table needs from the runtime, and gives it.
#pragma once

#include <gpsimd/gpsimd.h>

extern "C" {

// The inputs, outputs and scratch tile of every site.
extern const gp_tile gp_tiles[];

// Runs an operator on this core, hands the iDMA back, and updates the receipt.
void gp_dispatch(const gp_site *site, gp_op_fn op, uint32_t *exec_counter, uint32_t entry_pc);
}
