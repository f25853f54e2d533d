// The thin layer that differs between the host and Xtensa, and the entry point that it calls.
#pragma once

#include <gpsimd/gpsimd.h>

namespace gpsimd {

constexpr uint32_t kCopySlots = 8;

struct Copy {
  uintptr_t dst;
  uintptr_t src;
  uint32_t row_bytes;
  uint32_t rows;
  int32_t src_pitch;
  int32_t dst_pitch;
};

// Where a simulator may switch cores. On a device these need no action.
enum class Collective : uint32_t {
  kBarrier,
  kScan,
  // An all-reduce names itself before its barrier, so that a mismatch shows.
  kAdd,
  kMax,
  kMin,
  kMaxUnsigned,
  kAddF32,
  kMaxF32,
  // Before taking the lock, and after giving it up.
  kLock,
  kUnlock,
};

namespace port {

// Orders this core's earlier memory accesses before its later ones.
void fence();

// Queues a copy in a free slot of the ring. Slots are used in order, from 0.
void start_copy(uint32_t slot, const Copy &copy);

// Returns once at most `unfinished` copies are left.
void await_copies(int32_t unfinished);

// Returns once every core has arrived, so that a simulated core never spins.
void await_cores(Collective collective);

// The channel's STATUS register: bits 2:0 are 0 or 3 when it is idle, and 1 or 2 while it works.
uint32_t copy_status();

// Lets a simulator show gp_printf's text at once; 0 ends one call's text. Nothing on a device.
void show(char character);

}  // namespace port

inline __attribute__((always_inline)) void begin_call(gp_call &call, const gp_site *site,
                                                      const gp_tile *tiles, uint32_t core,
                                                      uint32_t exec) {
  call.site = site;
  call.in = tiles + site->first_tile;
  call.out = call.in + site->n_in;
  call.scratch = call.out + site->n_out;
  call.core = core;
  call.ncores = GP_NUM_CORES;
  call.exec = exec;
  call.barrier_gen = 0;
  call.status = 0;
}

// Makes tickets start from 1 again.
void reset_copies();

}  // namespace gpsimd

// Runs an operator on one core and returns its status.
extern "C" uint32_t gp_run_operator(gp_op_fn op, const gp_site *site, const gp_tile *tiles,
                                    uint32_t core);
