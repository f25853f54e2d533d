// All-reduces: each core publishes a word, and after one barrier folds all eight in order.
#include "scratch.hpp"

namespace {

template <typename T, typename Combine>
T allreduce(gp_call *call, gpsimd::Collective kind, T value, Combine combine) {
  volatile uint32_t *contributions = gpsimd::scratch_of(call).contributions[call->barrier_gen % 4];
  contributions[call->core] = static_cast<uint32_t>(value);
  gpsimd::port::await_cores(kind);
  gp_barrier(call);

  T result = static_cast<T>(contributions[0]);
  for (uint32_t core = 1; core < GP_NUM_CORES; ++core) {
    result = combine(result, static_cast<T>(contributions[core]));
  }
  return result;
}

}  // namespace

uint32_t gp_allreduce_add_u32(gp_call *call, uint32_t value) {
  return allreduce(call, gpsimd::Collective::kAdd, value, [](auto a, auto b) { return a + b; });
}

uint32_t gp_allreduce_max_u32(gp_call *call, uint32_t value) {
  return allreduce(call, gpsimd::Collective::kMaxUnsigned, value,
                   [](auto a, auto b) { return a > b ? a : b; });
}

int32_t gp_allreduce_max_i32(gp_call *call, int32_t value) {
  return allreduce(call, gpsimd::Collective::kMax, value,
                   [](auto a, auto b) { return a > b ? a : b; });
}

int32_t gp_allreduce_min_i32(gp_call *call, int32_t value) {
  return allreduce(call, gpsimd::Collective::kMin, value,
                   [](auto a, auto b) { return a < b ? a : b; });
}

uint32_t gp_allreduce_add_f32(gp_call *call, uint32_t value) {
  return allreduce(call, gpsimd::Collective::kAddF32, value,
                   [](auto a, auto b) { return sf_add(a, b); });
}

uint32_t gp_allreduce_max_f32(gp_call *call, uint32_t value) {
  return allreduce(call, gpsimd::Collective::kMaxF32, value,
                   [](auto a, auto b) { return sf_max(a, b); });
}
