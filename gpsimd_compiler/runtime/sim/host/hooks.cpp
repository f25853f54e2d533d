#include "hooks.hpp"

namespace gpsimd::sim {
namespace {
bool has_hooks;
}

bool hooked() { return has_hooks; }

extern "C" {

void __tsan_init() { has_hooks = true; }
void __tsan_func_entry(void *) { on_function_entry(); }
void __tsan_func_exit() {}

#define GP_DEFINE_HOOKS(size)                                                         \
  void __tsan_read##size(void *at) { on_access(Access::kRead, at, size); }            \
  void __tsan_write##size(void *at) { on_access(Access::kWrite, at, size); }          \
  void __tsan_unaligned_read##size(void *at) { on_access(Access::kRead, at, size); }  \
  void __tsan_unaligned_write##size(void *at) { on_access(Access::kWrite, at, size); }

GP_DEFINE_HOOKS(1)
GP_DEFINE_HOOKS(2)
GP_DEFINE_HOOKS(4)
GP_DEFINE_HOOKS(8)
GP_DEFINE_HOOKS(16)
#undef GP_DEFINE_HOOKS

void __tsan_read_range(void *at, long size) { on_access(Access::kRead, at, size); }
void __tsan_write_range(void *at, long size) { on_access(Access::kWrite, at, size); }
void __tsan_vptr_read(void *) {}
void __tsan_vptr_update(void *, void *) {}
void __tsan_atomic_signal_fence(int) {}
void __tsan_atomic_thread_fence(int) {}

void *__tsan_memmove(void *dst, const void *src, size_t size) {
  on_access(Access::kRead, src, size);
  on_access(Access::kWrite, dst, size);
  return memmove(dst, src, size);
}

void *__tsan_memcpy(void *dst, const void *src, size_t size) {
  return __tsan_memmove(dst, src, size);
}

void *__tsan_memset(void *dst, int value, size_t size) {
  on_access(Access::kWrite, dst, size);
  return memset(dst, value, size);
}

int __tsan_memcmp(const void *left, const void *right, size_t size) {
  on_access(Access::kRead, left, size);
  on_access(Access::kRead, right, size);
  return memcmp(left, right, size);
}

}  // extern "C"

}  // namespace gpsimd::sim
