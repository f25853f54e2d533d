#include "stop.hpp"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

namespace gpsimd::sim {
namespace {

[[noreturn]] void report(const Trace &place, const char *format, va_list arguments) {
  // Printing straight to an unbuffered stream takes more stack than a core may have left.
  static char message[2048];
  vsnprintf(message, sizeof message, format, arguments);
  fputs(place.text().chars, stderr);
  fputs(message, stderr);
  fputc('\n', stderr);
  _exit(kStoppedExitStatus);
}

}  // namespace

Trace (*locate_operator)() = nullptr;

void stop(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  report(here(), format, arguments);
}

void stop_at(const Trace &place, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  report(place, format, arguments);
}

Text Trace::text() const {
  if (depth_ == 0) return Text("%s", "");
  Text opened("{at");
  for (uint32_t index = 0; index < depth_; ++index) {
    opened = Text("%s %#x", opened.chars, addresses_[index]);
  }
  return Text("%s}", opened.chars);
}

Text::Text(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(chars, sizeof chars, format, arguments);
  va_end(arguments);
}

}  // namespace gpsimd::sim
