// Runs a natively compiled operator as eight cores.
#pragma once

#include "../hbm.hpp"
#include "../sbuf.hpp"

namespace gpsimd::sim {

// Each core is a process, so that it has its own static data as on a device. A broken rule, a
// crash, or a core that computes for longer than `seconds` ends this process through `stop`.
void run_on_host(gp_op_fn op, Sbuf &sbuf, double seconds, const Hbm &hbm = Hbm());

}  // namespace gpsimd::sim
