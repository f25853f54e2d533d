// Operators for test_whole_api.py: the parts of gp:: that generated code does not use.
#include <gpsimd/gpsimd.hpp>
#include <gpsimd/math.hpp>

using gp::f32;

namespace {

template <typename... Words>
void store_row(gp::Call c, uint32_t p, Words... words) {
  uint32_t i = 0;
  (c.out<uint32_t>(0).store(p, i++, static_cast<uint32_t>(words)), ...);
}

}  // namespace

GPSIMD_OP(reduce) {
  gp::Call c(call);
  const uint32_t word = c.in<uint32_t>(0).load(c.core(), 0);
  const f32 number = c.in<f32>(1).load(c.core(), 0);
  const uint32_t sum = c.allreduce_add(word), greatest = gp_allreduce_max_u32(call, word);
  const int32_t most = c.allreduce_max(int32_t(word)), least = c.allreduce_min(int32_t(word));
  const f32 total = c.allreduce_add(number), top = c.allreduce_max(number);
  store_row(c, c.core(), sum, greatest, most, least, total.bits, top.bits);
}

GPSIMD_OP(identity) {
  gp::Call c(call);
  uint32_t words, lo, hi, local;
  const uint32_t start = gp_cycles(), last_shared = c.shared(&words)[191];
  gp_split(call, 60, &lo, &hi);
  gp_receipt_user(3, 7);
  gp_receipt_user(4, 9);
  gp_memw();
  const uint32_t ticket = c.dma(&local, c.shared(), 4), busy = gp_dma_status() & 7;
  c.dma_wait(ticket);
  const uint32_t idle = (gp_dma_status() & 7) % 3 == 0;
  store_row(c, c.core(), gp_core_id(), c.exec(), words, last_shared, hi - lo, gp_receipt.user[3],
            busy == 1 || busy == 2, idle, gp_cycles() > start);
}

// Each core claims 100 slots of the output, and fills them outside the lock.
GPSIMD_OP(claim_slots) {
  gp::Call c(call);
  for (uint32_t i = 0; i < 100; ++i) {
    c.out<uint32_t>(0).store(0, c.atomic_add(c.shared(), 1), 100 * c.core() + i);
  }
}

// Core 0 polls until the others are done, and then reads what they wrote before saying so.
GPSIMD_OP(poll_for_others) {
  gp::Call c(call);
  volatile uint32_t *shared = c.shared();
  shared[1 + c.core()] = 1u << c.core();
  c.atomic_add(shared, 1);
  if (c.core() != 0) return;
  while (c.atomic_add(shared, 0) < 8) {
  }
  uint32_t sum = 0;
  for (uint32_t core = 0; core < 8; ++core) sum += shared[1 + core];
  store_row(c, 0, sum);
}

// Core 7 holds the lock across the first barrier, so the others must wait for it afterwards.
GPSIMD_OP(wait_for_holder) {
  gp::Call c(call);
  if (c.core() == 7) c.lock();
  c.barrier();
  if (c.core() != 7) c.lock();
  *c.shared() = *c.shared() * 2 + (c.core() == 7);
  c.unlock();
  c.barrier();
  if (c.core() == 0) store_row(c, 0, *c.shared());
}

GPSIMD_OP(forget_lock) {
  gp::Call c(call);
  if (c.core() == 5) *c.shared() = 1;
  c.atomic_add(c.shared(), 1);
}

GPSIMD_OP(write_after_unlock) {
  gp::Call c(call);
  c.atomic_add(c.shared(), 1);
  c.shared()[1] = 1;
}

GPSIMD_OP(lock_twice) {
  gp::Call c(call);
  c.lock();
  c.atomic_add(c.shared(), 1);
}

GPSIMD_OP(unlock_only) { gp_unlock(call); }

GPSIMD_OP(keep_lock) { gp_lock(call); }

GPSIMD_OP(barrier_under_lock) {
  gp_lock(call);
  gp_barrier(call);
  gp_unlock(call);
}

GPSIMD_OP(spin_on_flag) {
  gp::Call c(call);
  if (c.core() == 7) *c.shared() = 1;
  while (*c.shared() == 0) {
  }
}

GPSIMD_OP(mix_reductions) {
  gp::Call c(call);
  c.core() == 2 ? c.allreduce_min(1) : c.allreduce_max(1);
}

GPSIMD_OP(convert) {
  gp::Call c(call);
  const gp::AnyTile in = c.in_any(0), out = c.out_any(0);
  for (uint32_t p : c.partitions(in)) {
    for (uint32_t i = 0; i < in.elems(); ++i) out.store(p, i, in.load(p, i));
  }
}

GPSIMD_OP(bf16_to_f16) {
  gp::Call c(call);
  const auto in = c.in<gp::bf16>(0);
  for (uint32_t p : c.partitions(in)) c.out<gp::f16>(0).store(p, 0, f32(in.load(p, 0)));
}

GPSIMD_OP(functions) {
  namespace math = gp::math;
  gp::Call c(call);
  const auto in = c.in<f32>(0);
  for (uint32_t p : c.partitions(in)) {
    const f32 x = in.load(p, 0);
    const f32 results[] = {gp::sqrt(x),  gp::floor(x), gp::ceil(x),  gp::trunc(x),
                           gp::ldexp(x, -130),         gp::fma(x, x, -(x * x)),
                           math::exp(x), math::log(x), math::tanh(x), math::sin(x),
                           math::cos(x), math::rsqrt(x), math::sigmoid(x), math::gelu(x)};
    uint32_t i = 0;
    for (f32 result : results) c.out<f32>(0).store(p, i++, result);
  }
}

GPSIMD_OP(print) {
  gp::Call c(call);
  if (c.core() != 3) return;
  gp_printf("%d %i %u %x %X %s %c 100%%", -5, INT32_MIN, ~0u, 0xABCu, 0xABCu, "é", 'z');
  gp_printf("|%5d|%-5d|%05d|%4s|%lu|%lld|%p|%q|%", 42, 42, -42, "ab", 7ul, -(1ll << 40),
            (void *)16);
  gp_printf("\n%1000s\n", "end");
  const char last = gp_log.text[(gp_log.written - 2) % GP_LOG_SIZE];
  store_row(c, 0, gp_log.magic0, gp_log.capacity, gp_log.written, gp_log.core, gp_log.printf_calls,
            last);
}

GPSIMD_OP(print_and_fail) {
  gp_printf("last words of %u", call->core);
  call->status = 8;
}

#if defined(__XTENSA__)
extern "C" {
uint64_t __muldi3(uint64_t, uint64_t), __negdi2(uint64_t), __bswapdi2(uint64_t);
int __cmpdi2(uint64_t, uint64_t), __ucmpdi2(uint64_t, uint64_t), __popcountdi2(uint64_t),
    __paritydi2(uint64_t), __clzdi2(uint64_t), __ctzdi2(uint64_t), __ffsdi2(uint64_t),
    __clzsi2(uint32_t), __ffssi2(uint32_t);
}

GPSIMD_OP(helpers) {
  gp::Call c(call);
  const auto in = c.in<uint32_t>(0);
  for (uint32_t p : c.partitions(in)) {
    const auto pair = [&](uint32_t i) { return uint64_t{in.load(p, i + 1)} << 32 | in.load(p, i); };
    const uint64_t a = pair(0), b = pair(2);
    const uint64_t product = __muldi3(a, b), negated = __negdi2(a), swapped = __bswapdi2(a);
    store_row(c, p, product, product >> 32, negated, negated >> 32, swapped, swapped >> 32,
              __cmpdi2(a, b), __ucmpdi2(a, b), __popcountdi2(a), __paritydi2(a), __clzdi2(a),
              __ctzdi2(a), __ffsdi2(a), __clzsi2(a), __ffssi2(a));
  }
}
#endif
