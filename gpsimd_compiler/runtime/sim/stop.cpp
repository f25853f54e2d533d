#include "stop.hpp"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

namespace gpsimd::sim {

void (*print_location)() = nullptr;

void stop(const char *format, ...) {
  // Printing straight to an unbuffered stream takes more stack than a core may have left.
  static char message[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  fputs(message, stderr);
  fputc('\n', stderr);
  if (print_location != nullptr) print_location();
  _exit(kStoppedExitStatus);
}

Text::Text(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(chars, sizeof chars, format, arguments);
  va_end(arguments);
}

}  // namespace gpsimd::sim
