// Correct operators that come close to a rule. Each copies a uint32 [8, 4] input to its output.
#include <gpsimd/gpsimd.hpp>

using Words = gp::Tile<uint32_t>;

#define CORRECT(name)                                                                     \
  static void name##_body(gp::Call c, uint32_t p, Words in, Words out, uint32_t *local);  \
  GPSIMD_OP(name) {                                                                       \
    gp::Call c(call);                                                                     \
    uint32_t local[8];                                                                    \
    name##_body(c, c.core(), c.in<uint32_t>(0), c.out<uint32_t>(0), local);               \
    c.dma_wait_all();                                                                     \
  }                                                                                       \
  static void name##_body(gp::Call c, uint32_t p, Words in, Words out, uint32_t *local)

CORRECT(flush_behind_fetch) {
  c.fetch(in, p, 1, local);
  c.flush(out, p, 1, local);
}

CORRECT(read_what_a_copy_reads) {
  c.dma_wait(c.fetch(in, p, 1, local));
  c.flush(out, p, 1, local);
  c.fetch(in, p, 1, local + 4);
  if (local[1] != in.load(p, 1)) c.fail(128);
}

CORRECT(use_the_gaps_of_a_copy) {
  c.dma_2d(local, in.row(p), 4, 4, 4, 8);
  for (uint32_t i = 0; i < 4; ++i) local[2 * i + 1] = in.load(p, i);
  c.dma_2d(out.row(p), local + 1, 4, 4, 8, 4);
}

CORRECT(tiles_as_workspace) {
  const uint32_t next = (p + 1) % 8;
  for (uint32_t i = 0; i < 4; ++i) out.store(next, i, in.load(p, i));
  c.barrier();
  c.dma_wait(c.dma(in.row(p), out.row(p), 16));
  c.barrier();
  for (uint32_t i = 0; i < 4; ++i) out.store(p, i, in.load(next, i));
}

// No other core needs the unfinished copies until a later barrier.
CORRECT(copies_across_a_barrier) {
  c.fetch(in, p, 1, local);
  c.flush(out, p, 1, local);
  c.barrier();
  const uint32_t next = (p + 1) % 8, word = in.load(next, 0);
  c.dma_wait_all();
  c.barrier();
  if (out.load(next, 0) != word) c.fail(128);
}

CORRECT(cores_share_words) {
  for (uint32_t row = 0; row < 8; ++row) {
    for (uint32_t byte = p; byte < 16; byte += 8) {
      gp::Tile<uint8_t>(out.desc()).store(row, byte, gp::Tile<uint8_t>(in.desc()).load(row, byte));
    }
  }
}

CORRECT(barriers_on_different_lines) {
  if (p % 2 == 0) c.barrier();
  c.dma_wait(c.dma(out.row(p), in.row(p), 16));
  if (p % 2 == 1) c.barrier();
}

CORRECT(write_with_memcpy) {
  uint32_t *to = const_cast<uint32_t *>(out.row(p)), *from = const_cast<uint32_t *>(in.row(p));
  memcpy(to, from, 8);
  __builtin_memcpy(to + 2, from + 2, 8);
}

CORRECT(write_a_structure) {
  struct Row {
    uint32_t words[4];
  };
  *reinterpret_cast<Row *>(const_cast<uint32_t *>(out.row(p))) =
      *reinterpret_cast<Row *>(const_cast<uint32_t *>(in.row(p)));
}
