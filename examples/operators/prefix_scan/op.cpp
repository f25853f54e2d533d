// Each core sums its partitions, learns the sum of those before them, and scans from there.
#include <gpsimd/gpsimd.hpp>

constexpr uint32_t kShareWords = 8192;
constexpr uint32_t kBadShape = 8;

GPSIMD_OP(prefix_scan) {
  gp::Call c(call);
  const auto values = c.in<uint32_t>(0), sums = c.out<uint32_t>(0);
  // All cores must reach the scan or none, so this test does not depend on the core.
  const uint32_t most_rows = (values.partitions() + c.ncores() - 1) / c.ncores();
  if (!values.contiguous() || most_rows * values.elems() > kShareWords) return c.fail(kBadShape);

  const gp::Range rows = c.partitions(values);
  const uint32_t count = rows.size() * values.elems();
  uint32_t share[kShareWords];
  if (count > 0) c.dma_wait(c.fetch(values, rows.lo, rows.size(), share));

  uint32_t total = 0;
  for (uint32_t i = 0; i < count; ++i) total += share[i];
  uint32_t running = c.exscan_add(total);
  for (uint32_t i = 0; i < count; ++i) share[i] = running += share[i];
  if (count > 0) c.dma_wait(c.flush(sums, rows.lo, rows.size(), share));
}
