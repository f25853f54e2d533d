// One core of a host run: the process that calls the operator, and the host's port layer.
#pragma once

#include "../hbm.hpp"
#include "../sharing.hpp"

namespace gpsimd::sim {

struct CoreTask {
  gp_op_fn op;
  Sharing &sharing;
  const Hbm &hbm;
  uint32_t core;
  int socket;  // receives a byte to start a turn, and sends the Pause that ends it
  double seconds;
};

[[noreturn]] void become_core(const CoreTask &task);

[[noreturn]] void stop_for_time(uint32_t core, double seconds);

}  // namespace gpsimd::sim
