// A failure that ends the run with exit status 2, once the mappings are removed.
#pragma once

#include <stdarg.h>
#include <stdio.h>

#include <stdexcept>

namespace gpsimd::runner {

[[noreturn]] [[gnu::format(printf, 1, 2)]] inline void fail(const char *format, ...) {
  char message[2048];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  throw std::runtime_error(message);
}

}  // namespace gpsimd::runner
