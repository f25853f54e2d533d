// The stand-in driver. It is linked into the runner and replaces open and ioctl there: no path
// under /dev or /sys, and no ioctl at all, reaches the kernel.
#pragma once

#include <errno.h>
#include <linux/fcntl.h>
#include <sys/syscall.h>

#include "machine.hpp"

constexpr uint64_t bar0 = 0x7A0000000000;
inline int device_file = -1;

struct Info {
  uint32_t words[11];
  uint64_t bar_address[2], bar_size[2];
};

struct Access {
  uint32_t bar;
  uint64_t *addresses;
  uint32_t *data;
  uint32_t count;
};

inline int open_file(const char *path, int flags, int mode = 0) {
  return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

inline uint32_t *locate(uint64_t address) {
  const uint64_t offset = address - bar0 - 0xD0000000;
  const uint64_t tpb = offset / 0x4000000, within = offset % 0x4000000;
  REQUIRE(tpb < 8 && address % 4 == 0);
  if (within >= 0x3062000 && within < 0x3062000 + sizeof entries[0])
    return &entries[tpb][0][0] + (within - 0x3062000) / 4;
  const uint64_t core = (within - 0x3100000) / 0x100000, local = within % 0x100000;
  REQUIRE(core < 8 && local >= 0x80000 && local < 0xC0000);
  return word_at(tpb, core, local);
}

inline void check_entry_write(unsigned tpb, unsigned index, unsigned word, uint32_t value) {
  const uint32_t *entry = entries[tpb][index];
  REQUIRE(index >= 11 && index % 4 >= 2);
  REQUIRE(word == 0 ? value <= 1 : entry[0] == 0);
  static unsigned next_word;  // control 0, the six words in order, control 1
  if (word != 0 || value != 0) REQUIRE(word == next_word % 7 && next_word != 0);
  next_word = word == 0 && value == 1 ? 0 : word + 1;
  if (word == 0 && value == 1) {
    const uint32_t within_window = ~entry[1];
    REQUIRE(entry[2] == 0xFF && within_window >= 0xFFFFFF);
    REQUIRE((within_window & (within_window + 1)) == 0 && entry[4] == 0);
    REQUIRE((entry[3] & within_window) == 0 && (entry[5] & within_window) == 0);
  }
  written_by_runner[tpb][index] = true;
}

inline int write_word(uint64_t address, uint32_t value) {
  uint32_t *word = locate(address);
  const uint64_t offset = address - bar0;
  const unsigned tpb = (offset - 0xD0000000) / 0x4000000;
  REQUIRE(model_is_loaded && (tpb == model_tpb || tpb == other_live_tpb));
  static int writes;
  if (++writes == atoi(setting("FAKE_FAILING_WRITE"))) return errno = EIO, -1;
  if (offset % 0x4000000 < 0x3100000) {
    const unsigned position = word - &entries[tpb][0][0];
    check_entry_write(tpb, position / 7, position % 7, value);
    if (position % 7 == 6 && getenv("FAKE_STUCK_WORD")) value = 0;
  } else {
    REQUIRE(value == 0 && (*word == receipt_magic[address / 4 % 2] ||
                           *word == log_magic[address / 4 % 2]));
  }
  trace("write %lx %x", offset, value);
  *word = value;
  return 0;
}

extern "C" int open(const char *path, int flags, ...) {
  if (strcmp(path, "/sys/module/neuron/version") == 0)
    return open_file(in_folder("version"), flags);
  if (strncmp(path, "/dev/neuron", 11) == 0) {
    trace("open %s", path + 5);
    return device_file = open_file(in_folder(path + 5), flags);
  }
  REQUIRE(strncmp(path, "/dev/", 5) != 0 && strncmp(path, "/sys/", 5) != 0);
  return open_file(path, flags, 0644);
}

extern "C" int open64(const char *, int, ...) __attribute__((alias("open")));

extern "C" int ioctl(int file, unsigned long request, void *argument) {
  REQUIRE(file == device_file);
  if (request == 0x80084E03) {
    const uint64_t size = strtoul(setting("FAKE_BAR_SIZE", "100000000"), nullptr, 16);
    *static_cast<Info *>(argument) = {{}, {bar0, 0}, {size, 0}};
    return 0;
  }
  const bool is_write = request == 0x40084E0C;
  REQUIRE(is_write || request == 0x80084E0B);
  const Access &access = *static_cast<Access *>(argument);
  REQUIRE(access.bar == 0 && access.count >= 1 && access.count <= 100);
  for (uint32_t i = 0; i < access.count; ++i) {
    if (!is_write) access.data[i] = *locate(access.addresses[i]);
    else if (write_word(access.addresses[i], access.data[i]) != 0) return -1;
  }
  return 0;
}
