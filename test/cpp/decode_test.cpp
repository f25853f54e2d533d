// What the decoder must refuse. What it accepts is compared with QEMU by the Python tests.
#include <initializer_list>
#include <sim/xtensa/decode.hpp>

#include "check.hpp"

int main() {
  using namespace gpsimd::sim;
  for (uint32_t word : {
           0x000000u,  // ill
           0x00F06Du,  // ill.n
           0x005000u,  // syscall
           0x004000u,  // break 0, 0
           0x00E322u,  // s32c1i a2, a3, 0
           0x022340u,  // andb b2, b3, b4
           0x000323u,  // lsi f2, a3, 0
           0x780234u,  // mula.aa.ll a2, a3
           0xF14320u,  // l32ex a2, a3
           0x40231Fu,  // the start of a vector bundle
       }) {
    CHECK_THAT(decode(word, 0x10000).op == Op::kIllegal, "for %06x\n", word);
  }

  // Whatever the bytes, execution stays within the register window and moves on.
  for (uint32_t word = 0; word < 1u << 24; ++word) {
    const Instruction decoded = decode(word, 0x10000);
    CHECK_THAT(decoded.op != Op::kUndecoded && (decoded.d | decoded.a | decoded.b) < 16 &&
                   decoded.length == ((word & 8) != 0 ? 2 : 3),
               "for %06x\n", word);
  }
}
