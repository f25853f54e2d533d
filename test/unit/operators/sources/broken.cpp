// Operators that break one rule each. All get two uint32 [8, 4] tiles.
// A line that ends in "// blamed" is the one that the error must name, and one that ends in
// "// mentioned" must be in its message.
#include <gpsimd/gpsimd.hpp>

using Words = gp::Tile<uint32_t>;

#define BROKEN(name)                                                          \
  static void name##_body(gp::Call c, Words in, Words out, uint32_t *local);  \
  GPSIMD_OP(name) {                                                           \
    gp::Call c(call);                                                         \
    uint32_t local[16] = {};                                                  \
    name##_body(c, c.in<uint32_t>(0), c.out<uint32_t>(0), local);             \
  }                                                                           \
  static void name##_body(gp::Call c, Words in, Words out, uint32_t *local)

BROKEN(copy_past_partitions) {
  c.dma_wait(c.fetch(in, c.core(), 2, local));  // blamed
}

BROKEN(copy_past_row) { c.dma_wait(c.dma(out.ptr(c.core(), 1), local, 16)); }

BROKEN(copy_to_nowhere) { c.dma_wait(c.fetch(in, 0, 1, nullptr)); }

BROKEN(copy_no_rows) { c.dma_wait(c.fetch(in, 0, 0, local)); }

BROKEN(copy_no_bytes) { c.dma_wait(c.dma(local, in.row(0), 0)); }

BROKEN(copy_long_row) {
  uint32_t row[4097];
  c.dma_wait(c.dma(row, in.row(0), sizeof row));
}

BROKEN(return_early) {
  c.flush(out, c.core(), 1, local);  // blamed
}

BROKEN(wait_for_no_copy) { c.dma_wait(c.fetch(in, 0, 1, local) + 1); }

BROKEN(both_write) {
  c.dma_wait(c.flush(out, c.core() == 5 ? 2 : c.core(), 1, local));  // blamed
}

BROKEN(read_while_written) {
  c.dma_wait(c.flush(out, c.core(), 1, local));
  if (c.core() == 3) c.dma_wait(c.fetch(out, 0, 1, local));
}

BROKEN(barrier_without_wait) {
  if (c.core() == 7) c.flush(out, 0, 1, local);  // mentioned
  c.barrier();                                   // blamed
  if (c.core() == 0) c.dma_wait(c.fetch(out, 0, 1, local));  // mentioned
}

BROKEN(skip_barrier) {
  c.barrier();
  if (c.core() != 6) c.barrier();  // blamed
}

BROKEN(mix_collectives) {
  if (c.core() != 1) c.exscan_add(1);  // mentioned
  if (c.core() == 1) c.barrier();      // blamed
}

BROKEN(extra_barrier) {
  if (c.core() == 3) c.barrier();  // blamed
}

BROKEN(index_out_of_bounds) {
  if (c.core() == 4) c.fail(32);
}

BROKEN(wrong_element_size) {
  c.in<uint8_t>(0);
  c.fail(256);
}

BROKEN(large_stack) {
  uint32_t large[16 * 1024];
  c.dma_wait(c.fetch(in, 0, 1, large));
}

static uint32_t recurse(uint32_t depth) {
  volatile uint32_t frame[64];
  frame[0] = depth;
  return depth == 0 ? 0 : recurse(depth - 1) + frame[0];
}

BROKEN(deep_recursion) { out.store(c.core(), 0, recurse(10000 + c.core())); }

BROKEN(store_past_row) {
  out.store(c.core(), 4, 1);  // blamed
}

BROKEN(load_past_partitions) { out.store(c.core(), 0, in.load(100, 0)); }

BROKEN(endless_loop) {
  for (uint32_t i = 0; in.load(0, i) == 0;) i = (i + 1) % 4;
}

BROKEN(endless_spin) {
  while (in.load(0, 0) == 0) {
  }
}

BROKEN(missing_input) {
  out.store(c.core(), 0, c.in<uint32_t>(1).load(0, 0));  // blamed
}

BROKEN(missing_output) {
  c.out_any(1).store_bits(c.core(), 0, 0);  // blamed
}

BROKEN(index_before_array) {
  uint32_t counts[4] = {};
  counts[in.load(0, 0)] += 1;
  counts[static_cast<int32_t>(in.load(0, 1)) - 1] += 1;  // blamed
  c.dma_wait(c.flush(out, c.core(), 1, counts));
}

BROKEN(fetch_past_array) {
  uint32_t rows[7];
  c.dma_wait(c.fetch(in, 0, 2, rows));  // blamed
}

BROKEN(copy_from_past_array) {
  uint32_t row[4] = {};
  c.dma_wait(c.dma(out.row(c.core()), row + 1, 16));  // blamed
}

BROKEN(null_pointer) {
  *reinterpret_cast<volatile uint32_t *>(uintptr_t{in.load(0, 0)}) = 1;  // blamed
}

BROKEN(divide_by_zero) {
  out.store(c.core(), 0, in.elems() / in.load(0, 0));  // blamed
}

BROKEN(read_before_wait) {
  const uint32_t first = c.fetch(in, c.core(), 1, local);
  c.fetch(in, c.core(), 1, local + 4);  // mentioned
  c.dma_wait(first);
  out.store(c.core(), 0, local[0]);
  out.store(c.core(), 1, local[4]);  // blamed
  c.dma_wait_all();
}

BROKEN(reuse_before_wait) {
  c.flush(out, c.core(), 1, local);  // mentioned
  local[0] = 99;                     // blamed
  c.dma_wait_all();
}

BROKEN(load_unfinished_flush) {
  if (c.core() == 7) c.flush(out, 0, 1, local);
  c.barrier();
  if (c.core() == 0) out.load(0, 0);
}

BROKEN(load_without_barrier) {
  c.dma_wait(c.flush(out, c.core(), 1, local));
  out.load(0, 0);
}

BROKEN(memcpy_before_wait) {
  c.fetch(in, c.core(), 1, local);
  memcpy(local + 8, local, 16);  // blamed
  c.dma_wait_all();
}

BROKEN(memset_before_wait) {
  c.flush(out, c.core(), 1, local);
  memset(local, 1, 16);  // blamed
  c.dma_wait_all();
}

BROKEN(store_under_own_fetch) {
  c.fetch(out, c.core(), 1, local);
  out.store(c.core(), 3, 1);  // blamed
  c.dma_wait_all();
}

BROKEN(scan_without_wait) {
  c.barrier();
  if (c.core() == 0) c.fetch(in, 5, 1, local);
  c.exscan_add(1);  // blamed
  if (c.core() == 5) in.store(5, 2, 1);
}

BROKEN(both_store) {
  out.store(c.core() == 5 ? 2 : c.core(), 1, 7);  // blamed
}

BROKEN(load_after_store) {
  out.store(c.core(), 0, 1);
  if (c.core() == 6) out.load(1, 0);  // blamed
}

BROKEN(store_after_load) {
  if (c.core() == 1) in.load(6, 0);
  in.store(c.core(), 0, 1);  // blamed
}

BROKEN(race_in_scratch) {
  Words(c.raw()->scratch).store(0, 64, 1);  // blamed
}

BROKEN(load_past_row) {
  out.store(c.core(), 0, in.load(c.core(), 4));  // blamed
}

BROKEN(store_poison_past_row) { out.store(c.core(), 4, 0xA5A5A5A5); }

BROKEN(skip_one_byte) {
  c.dma_wait(c.dma(out.row(c.core()), local, c.core() == 6 ? 15 : 16));
}

// Just over the budget, and with no copy.
BROKEN(large_stack_without_copy) {
  volatile uint32_t large[16 * 1024];
  large[in.load(0, 0)] = 1;
  out.store(c.core(), 0, large[0]);
}

// For the Xtensa simulator.

BROKEN(misaligned_load) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(local) + 1 + in.load(0, 0);
  out.store(c.core(), 0, *reinterpret_cast<volatile uint32_t *>(address));
}

BROKEN(bad_function_pointer) { reinterpret_cast<void (*)()>(uintptr_t{in.load(0, 0)})(); }

#if defined(__XTENSA__)
BROKEN(vector_bundle) { __asm__ volatile(".byte 0x1f, 0x02, 0x40, 0x2d, 0x22, 0xe8, 0x12, 0x41"); }

BROKEN(unknown_register) { __asm__ volatile("movi a9, 0; .byte 0x80, 0x69, 0x40" ::: "a8", "a9"); }

// Releases a descriptor without having pointed the channel at one.
BROKEN(missing_descriptor) {
  __asm__ volatile("or a9, %0, %0; movi a8, 1; .byte 0x80, 0x79, 0x40" ::"r"(0x110010)
                   : "a8", "a9");
}

BROKEN(recursion_without_stack) {
  __asm__ volatile("j 2f; .p2align 2; 1: entry a1, 32; addi a1, a1, 32; 2: call8 1b");
}
#else
#include <unistd.h>

BROKEN(exit_early) { _exit(0); }

BROKEN(block) { sleep(c.core() == 0 ? 1 : 0); }
#endif

// For the sanitizers.

BROKEN(overrun_local) {
  local[16 + in.load(0, 0)] = 1;  // blamed
  c.dma_wait(c.flush(out, c.core(), 1, local));
}

BROKEN(signed_overflow) {
  out.store(c.core(), 0, INT32_MAX + static_cast<int32_t>(in.elems()));  // blamed
}
