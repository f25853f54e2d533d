/* gp_printf(format, ...) knows %d %i %u %x %X %p %s %c %%, the flags - and 0, a width, l and ll. */
#ifndef GPSIMD_PRINTF_H
#define GPSIMD_PRINTF_H

#include <stdint.h>

#ifdef __cplusplus

/* Not for operators. Takes each argument as 64 bits. */
extern "C" void gp_print_words(const char *format, const uint64_t *arguments, uint32_t count);

/* A template, because upstream clang's va_arg reads the wrong words on Xtensa. */
template <typename... Arguments>
void gp_printf(const char *format, Arguments... arguments) {
  const uint64_t words[] = {(uint64_t)arguments..., 0};
  gp_print_words(format, words, sizeof...(arguments));
}

#else

#include <stdarg.h>

void gp_print_words(const char *format, const uint64_t *arguments, uint32_t count);

/* Takes up to 16 arguments. */
static inline void gp_printf(const char *format, ...) {
  uint64_t words[16];
  uint32_t count = 0;
  va_list arguments;
  va_start(arguments, format);
  for (const char *at = format; *at != 0 && count < 16;) {
    if (*at++ != '%') continue;
    uint32_t longs = 0;
    for (; *at == '-' || *at == 'l' || ('0' <= *at && *at <= '9'); ++at) longs += *at == 'l';
    if (*at == 0) break;
    const char kind = *at++;
    if (kind == 's' || kind == 'p') {
      words[count++] = (uintptr_t)va_arg(arguments, const void *);
    } else if (kind != '%') {
      words[count++] = longs > 1 ? va_arg(arguments, uint64_t) : va_arg(arguments, uint32_t);
    }
  }
  va_end(arguments);
  gp_print_words(format, words, count);
}

#endif

#endif
