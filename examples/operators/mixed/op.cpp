// The number of set bits in each element. A tile this small is read from SBUF directly.
#include <gpsimd/gpsimd.hpp>

GPSIMD_OP(count_bits) {
  gp::Call c(call);
  const auto words = c.in<uint32_t>(0), counts = c.out<uint32_t>(0);
  for (uint32_t p : c.partitions(words)) {
    for (uint32_t i = 0; i < words.elems(); ++i) {
      uint32_t count = 0;
      for (uint32_t word = words.load(p, i); word != 0; word &= word - 1) ++count;
      counts.store(p, i, count);
    }
  }
}
