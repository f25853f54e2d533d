// The state of the stand-in trn3. It shares no constant with the runner.
//
// The folder $FAKE_NRT holds the files `neuron<D>` and `version`, which stand for the device and
// the driver's version, and `trace`, where every call and register write is appended.
#pragma once

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? void() : violation(#condition, __LINE__))

constexpr unsigned model_tpb = 4, other_live_tpb = 1;
constexpr uint32_t receipt_magic[] = {0x4D495350, 0x32504347};
constexpr uint32_t log_magic[] = {0x4B4C4F47, 0x31534D47};

inline uint32_t data_ram[8][8][0x10000];  // by TPB and core, from address 0x80000
inline uint32_t entries[8][40][7];
inline bool written_by_runner[8][40];
inline bool model_is_loaded;

inline uint32_t *word_at(unsigned tpb, unsigned core, uint32_t address) {
  return &data_ram[tpb][core][(address - 0x80000) / 4];
}

inline const char *setting(const char *name, const char *otherwise = "") {
  return getenv(name) ? getenv(name) : otherwise;
}

inline const char *in_folder(const char *name) {
  static char path[4096];
  if (!getenv("FAKE_NRT")) _exit(98);
  snprintf(path, sizeof path, "%s/%s", getenv("FAKE_NRT"), name);
  return path;
}

[[gnu::format(printf, 1, 2)]] inline void trace(const char *format, ...) {
  static FILE *file = fopen(in_folder("trace"), "a");
  va_list arguments;
  va_start(arguments, format);
  vfprintf(file, format, arguments);
  va_end(arguments);
  fputc('\n', file);
  fflush(file);
}

[[noreturn]] inline void violation(const char *condition, int line) {
  trace("VIOLATION of %s at line %d", condition, line);
  _exit(99);
}

inline bool runner_has_mappings() {
  for (unsigned tpb = 0; tpb < 8; ++tpb)
    for (unsigned entry = 0; entry < 40; ++entry)
      if (written_by_runner[tpb][entry] && entries[tpb][entry][0] & 1) return true;
  return false;
}

// The chip address that a core of the model's TPB reaches, or 0. At most one entry may answer.
inline uint64_t translate(uint64_t address) {
  uint64_t result = 0;
  for (const uint32_t *entry : entries[model_tpb]) {
    const auto field = [entry](int i) { return entry[i] | uint64_t{entry[i + 1]} << 32; };
    if (!(entry[0] & 1) || (address & field(1)) != field(3)) continue;
    REQUIRE(result == 0);
    result = field(5) + (address & ~field(1));
  }
  return result;
}

// "TPB ENTRY MASK CORE_ADDRESS CHIP_ADDRESS", with the last three in hexadecimal.
inline void plant_entry(const char *text) {
  unsigned tpb, index;
  unsigned long fields[3];
  if (sscanf(text, "%u %u %lx %lx %lx", &tpb, &index, fields, fields + 1, fields + 2) != 5) return;
  entries[tpb][index][0] = 1;
  memcpy(&entries[tpb][index][1], fields, sizeof fields);
  written_by_runner[tpb][index] = false;
}
