// The C library's memory functions, which compilers also call for copies of arrays and structs.
#include <gpsimd/gpsimd.h>

namespace {

using Word = uint32_t __attribute__((may_alias));

bool is_word_aligned(const void *pointer) { return reinterpret_cast<uintptr_t>(pointer) % 4 == 0; }

// Safe for overlapping ranges if `dst` is the lower.
void *copy_upwards(void *dst, const void *src, size_t bytes) {
  auto *to = static_cast<uint8_t *>(dst);
  auto *from = static_cast<const uint8_t *>(src);
  const uint8_t *const end = to + bytes;
  if (is_word_aligned(to) && is_word_aligned(from)) {
    for (const uint8_t *words_end = end - bytes % 8; to != words_end; to += 8, from += 8) {
      reinterpret_cast<Word *>(to)[0] = reinterpret_cast<const Word *>(from)[0];
      reinterpret_cast<Word *>(to)[1] = reinterpret_cast<const Word *>(from)[1];
    }
  }
  while (to != end) *to++ = *from++;
  return dst;
}

}  // namespace

void *memcpy(void *dst, const void *src, size_t bytes) { return copy_upwards(dst, src, bytes); }

void *memmove(void *dst, const void *src, size_t bytes) {
  if (reinterpret_cast<uintptr_t>(dst) - reinterpret_cast<uintptr_t>(src) >= bytes) {
    return copy_upwards(dst, src, bytes);
  }
  auto *to = static_cast<uint8_t *>(dst);
  auto *from = static_cast<const uint8_t *>(src);
  while (bytes-- != 0) to[bytes] = from[bytes];
  return dst;
}

void *memset(void *dst, int value, size_t bytes) {
  auto *to = static_cast<uint8_t *>(dst);
  const uint8_t *const end = to + bytes;
  const auto byte = static_cast<uint8_t>(value);
  while (to != end && !is_word_aligned(to)) *to++ = byte;
  const uint32_t word = byte * 0x01010101u;
  for (const uint8_t *words_end = end - (end - to) % 16; to != words_end; to += 16) {
    for (int i = 0; i < 4; ++i) reinterpret_cast<Word *>(to)[i] = word;
  }
  while (to != end) *to++ = byte;
  return dst;
}

int memcmp(const void *left, const void *right, size_t bytes) {
  auto *a = static_cast<const uint8_t *>(left), *b = static_cast<const uint8_t *>(right);
  for (size_t i = 0; i < bytes; ++i) {
    if (a[i] != b[i]) return a[i] - b[i];
  }
  return 0;
}

size_t strlen(const char *text) {
  size_t length = 0;
  while (text[length] != 0) ++length;
  return length;
}
