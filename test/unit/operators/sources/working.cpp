// Correct operators, each exercising one part of the runtime.
#include <gpsimd/gpsimd.hpp>

// Element by element, so that any view works.
GPSIMD_OP(copy_u16) {
  gp::Call c(call);
  auto in = c.in<uint16_t>(0), out = c.out<uint16_t>(0);
  for (uint32_t p : c.partitions(in)) {
    for (uint32_t i = 0; i < in.elems(); ++i) out.store(p, i, in.load(p, i));
  }
}

// Fetches the output's whole span, so that the flush keeps its gaps.
GPSIMD_OP(increment_in_place) {
  gp::Call c(call);
  auto out = c.out<uint32_t>(0);
  uint32_t local[64];
  for (uint32_t p : c.partitions(out)) {
    c.dma_wait(c.fetch(out, p, 1, local));
    for (uint32_t i = 0; i < out.elems(); ++i) ++local[out.offset(i)];
    c.dma_wait(c.flush(out, p, 1, local));
  }
}

// Far more copies than the ring holds, through one buffer, with only one wait.
GPSIMD_OP(queued_copy) {
  gp::Call c(call);
  auto in = c.in<uint32_t>(0), out = c.out<uint32_t>(0);
  uint32_t local[4096];
  for (uint32_t p : c.partitions(in)) {
    c.fetch(in, p, 1, local);
    c.flush(out, p, 1, local);
  }
  c.dma_wait_all();
}

// The ninth copy first waits for the eight before it.
GPSIMD_OP(ninth_copy) {
  gp::Call c(call);
  uint32_t local[9];
  for (uint32_t i = 0; i < 9; ++i) {
    if (c.dma(&local[i], c.in<uint32_t>(0).ptr(0, i), 4) != i + 1) c.fail(128);
  }
  c.out<uint32_t>(0).store(c.core(), 0, local[7]);
  c.dma_wait_all();
}

GPSIMD_OP(describe) {
  gp::Call c(call);
  const gp_tile &in = *c.in<uint16_t>(0).desc();
  const uint32_t facts[] = {c.core(),  c.ncores(), c.n_in(),      c.n_out(),
                            in.dtype,  in.ndims,   in.contiguous, in.elems};
  c.dma_wait(c.flush(c.out<uint32_t>(0), c.core(), 1, facts));
}

// Scans each column across the cores, then writes the last total.
GPSIMD_OP(scan_columns) {
  gp::Call c(call);
  auto in = c.in<uint32_t>(0), out = c.out<uint32_t>(0);
  uint32_t total = 0;
  for (uint32_t i = 0; i < in.elems(); ++i) {
    out.store(c.core(), i, c.exscan_add(in.load(c.core(), i), &total));
  }
  out.store(c.core(), in.elems(), total);
}

// Each core takes over its neighbour's word: a race, but for the barriers.
GPSIMD_OP(rotate) {
  gp::Call c(call);
  auto out = c.out<uint32_t>(0);
  const uint32_t neighbour = (c.core() + 1) % c.ncores();
  uint32_t word = 10 * c.core();
  c.dma_wait(c.flush(out, c.core(), 1, &word));
  c.barrier();
  c.dma_wait(c.fetch(out, neighbour, 1, &word));
  c.barrier();
  c.dma_wait(c.flush(out, c.core(), 1, &word));
}

GPSIMD_OP(private_statics) {
  static uint32_t counter = 100;
  gp::Call c(call);
  counter += c.core();
  c.dma_wait(c.flush(c.out<uint32_t>(0), c.core(), 1, &counter));
}

GPSIMD_OP(write_nothing) {}

// Double buffers that leave 1 KB of the stack for frames.
GPSIMD_OP(full_stack) {
  gp::Call c(call);
  uint32_t local[2][63 * 1024 / 8];
  for (auto &side : local) c.dma_wait(c.fetch(c.in<uint32_t>(0), 0, 1, side));
  c.out<uint32_t>(0).store(c.core(), 0, local[0][0] + local[1][0]);
}

// A row of results for each row (a, b).
GPSIMD_OP(float_operations) {
  gp::Call c(call);
  auto in = c.in<gp::f32>(0), out = c.out<gp::f32>(0);
  const auto word = [](uint32_t value) { return gp::f32::from_bits(value); };
  for (uint32_t p : c.partitions(in)) {
    for (uint32_t pair = 0, next = 0; pair < in.elems() / 2; ++pair) {
      const gp::f32 a = in.load(p, 2 * pair), b = in.load(p, 2 * pair + 1);
      const gp::f32 results[] = {a + b,       a - b,           a * b,       a / b,
                                 gp::rint(a), gp::f32(a.bits), word(a < b), a * GP_F32(0.1),
                                 word(a.to_i32())};
      for (gp::f32 result : results) out.store(p, next++, result);
    }
  }
}

// A row of results for each row (a, b), all of 64 bits.
GPSIMD_OP(wide_operations) {
  gp::Call c(call);
  auto in = c.in<uint32_t>(0), out = c.out<uint32_t>(0);
  for (uint32_t p : c.partitions(in)) {
    uint64_t pair[2];
    c.dma_wait(c.dma(pair, in.row(p), sizeof pair));
    const auto [a, b] = pair;
    const auto x = static_cast<int64_t>(a), y = static_cast<int64_t>(b);
    const uint64_t results[] = {a * b,           a / b,           a % b,
                                uint64_t(x / y), uint64_t(x % y), a << (b & 63),
                                a >> (b & 63),   uint64_t(x >> (b & 63))};
    c.dma_wait(c.dma(out.row(p), results, sizeof results));
  }
}

// Each partition has its own (to, from, size), and gets three rows of 64 bytes and a comparison.
GPSIMD_OP(memory_functions) {
  gp::Call c(call);
  auto in = c.in<uint8_t>(0), out = c.out<uint8_t>(0);
  for (uint32_t p : c.partitions(in)) {
    const uint32_t to = in.load(p, 0), from = in.load(p, 1), size = in.load(p, 2);
    alignas(4) uint8_t rows[4][64];
    for (uint32_t i = 0; i < sizeof rows; ++i) rows[i / 64][i % 64] = static_cast<uint8_t>(i);
    memcpy(rows[0] + to, rows[3] + from, size);
    memmove(rows[1] + to, rows[1] + from, size);
    memset(rows[2] + to, 0x1EE, size);
    const int order = memcmp(rows[3] + to, rows[3] + from, size);
    rows[3][0] = order < 0 ? 0 : order == 0 ? 1 : 2;
    c.dma_wait(c.dma(out.row(p), rows, 3 * 64 + 1));
  }
}
