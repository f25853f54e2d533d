// gp_printf, and the ring that keeps its text.
#include "port.hpp"

volatile gp_log_record gp_log;

namespace {

// What stands between a % and its conversion.
struct Field {
  bool left = false;
  bool zeros = false;
  uint32_t width = 0;
  uint32_t longs = 0;
};

void open_log() {
  if (gp_log.magic0 == GP_LOG_MAGIC0) return;
  gp_log.capacity = GP_LOG_SIZE;
  gp_log.written = 0;
  gp_log.core = gp_core_id();
  gp_log.printf_calls = 0;
  gp_log.magic1 = GP_LOG_MAGIC1;
  gp_log.magic0 = GP_LOG_MAGIC0;
}

void put(char character) {
  const uint32_t written = gp_log.written;
  gp_log.text[written % GP_LOG_SIZE] = character;
  gp_log.written = written + 1;
  gpsimd::port::show(character);
}

void put_padded(const Field &field, const char *prefix, const char *text) {
  const uint32_t length = static_cast<uint32_t>(strlen(prefix) + strlen(text));
  const auto pad_if = [&](bool here, char filler) {
    for (uint32_t used = length; here && used < field.width; ++used) put(filler);
  };
  pad_if(!field.left && !field.zeros, ' ');
  while (*prefix != 0) put(*prefix++);
  pad_if(!field.left && field.zeros, '0');
  while (*text != 0) put(*text++);
  pad_if(field.left, ' ');
}

void put_number(const Field &field, const char *prefix, uint64_t value, uint32_t base, char ten) {
  char digits[21];
  char *first = digits + sizeof digits;
  *--first = 0;
  do {
    const uint64_t rest = value / base;
    const auto digit = static_cast<uint32_t>(value - rest * base);
    *--first = static_cast<char>(digit < 10 ? '0' + digit : ten + digit - 10);
    value = rest;
  } while (value != 0);
  put_padded(field, prefix, first);
}

Field parse_field(const char *&format) {
  Field field;
  for (; *format == '-' || *format == '0'; ++format) {
    (*format == '-' ? field.left : field.zeros) = true;
  }
  for (; '0' <= *format && *format <= '9'; ++format) field.width = 10 * field.width + *format - '0';
  for (; *format == 'l'; ++format) ++field.longs;
  return field;
}

// Returns whether it knows the conversion.
bool put_argument(const Field &field, char kind, uint64_t word) {
  // A single l changes nothing: a core's long has 32 bits.
  const bool is_wide = field.longs > 1;
  if (kind == 'd' || kind == 'i') {
    const int64_t value = is_wide ? static_cast<int64_t>(word) : static_cast<int32_t>(word);
    const auto bits = static_cast<uint64_t>(value);
    put_number(field, value < 0 ? "-" : "", value < 0 ? 0 - bits : bits, 10, 0);
  } else if (kind == 'u' || kind == 'x' || kind == 'X') {
    const uint64_t value = is_wide ? word : static_cast<uint32_t>(word);
    put_number(field, "", value, kind == 'u' ? 10 : 16, kind == 'X' ? 'A' : 'a');
  } else if (kind == 'p') {
    put_number(field, "0x", static_cast<uintptr_t>(word), 16, 'a');
  } else if (kind == 's') {
    const auto *text = reinterpret_cast<const char *>(static_cast<uintptr_t>(word));
    put_padded(field, "", text != nullptr ? text : "(null)");
  } else if (kind == 'c') {
    const char text[] = {static_cast<char>(word), 0};
    put_padded(field, "", text);
  } else {
    return false;
  }
  return true;
}

}  // namespace

void gp_print_words(const char *format, const uint64_t *arguments, uint32_t count) {
  open_log();
  gp_log.printf_calls = gp_log.printf_calls + 1;
  for (uint32_t used = 0; *format != 0;) {
    const char *const start = format++;
    if (*start == '%') {
      const Field field = parse_field(format);
      const char kind = *format;
      if (kind != 0) ++format;
      if (kind == '%') {
        put('%');
        continue;
      }
      if (used < count && put_argument(field, kind, arguments[used++])) continue;
    }
    // Plain text, or a conversion that is unknown or has no argument.
    for (const char *text = start; text != format; ++text) put(*text);
  }
  gpsimd::port::show(0);
}
