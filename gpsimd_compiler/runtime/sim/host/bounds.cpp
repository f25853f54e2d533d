// Indices that reach memory which the core may touch, and so escape the checks on addresses.
#include "../machine.hpp"
#include "../stop.hpp"

namespace gpsimd::sim {
namespace {

// What -fsanitize=bounds passes to its handler, in GCC and clang alike.
struct CheckedType {
  uint16_t kind;
  uint16_t width_and_sign;  // twice the logarithm of its bits, plus 1 if it is signed
  char name[1];
};

struct CheckedSubscript {
  const char *file;
  uint32_t line, column;
  const CheckedType *array, *index;
};

long long index_value(const CheckedType &type, uintptr_t bits) {
  const bool is_int = type.width_and_sign == 2 * 5 + 1;
  return is_int ? static_cast<int32_t>(bits) : static_cast<long long>(bits);
}

}  // namespace

extern "C" {

// Weak, so that the real one wins where UBSan's library is linked statically.
__attribute__((weak)) void __ubsan_handle_out_of_bounds_abort(void *data, void *index) {
  const auto &subscript = *static_cast<const CheckedSubscript *>(data);
  stop("core %u uses index %lld of an array of type %s\nfix: check the index, or enlarge the array",
       gp_core_id(), index_value(*subscript.index, reinterpret_cast<uintptr_t>(index)),
       subscript.array->name);
}

void gp_host_check_tile(const char *role, uint32_t k, uint32_t count) {
  if (k < count) return;
  stop("core %u asks for %s %u, but the call has %u\n"
       "fix: count inputs and outputs apart, each from 0, or add the tile to gp.call",
       gp_core_id(), role, k, count);
}

void gp_host_check_buffer(size_t room, uint32_t row_bytes, uint32_t nrows, int32_t pitch) {
  if (nrows == 0 || pitch < 0) return;
  const uint64_t bytes = uint64_t{nrows - 1} * static_cast<uint32_t>(pitch) + row_bytes;
  if (bytes <= room) return;
  stop("a copy on core %u overruns a local array: it covers %llu bytes, but there are %zu\n"
       "fix: copy fewer rows at a time, or enlarge the array",
       gp_core_id(), static_cast<unsigned long long>(bytes), room);
}

}  // extern "C"

}  // namespace gpsimd::sim
