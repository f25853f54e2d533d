#include "mappings.hpp"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include <array>
#include <atomic>

#include "error.hpp"

namespace gpsimd::runner {
namespace {

// Control, then mask, core address and chip address, each as a low and a high word.
using Entry = std::array<uint32_t, 7>;
constexpr unsigned entry_count = 40;
constexpr uint64_t address_bits = (uint64_t{1} << 40) - 1;

uint64_t entry_offset(unsigned tpb, unsigned entry) {
  return tpb_offset(tpb) + 0x3062000 + entry * sizeof(Entry);
}

bool is_valid(const Entry &entry) { return entry[0] & 1; }

Entry encode(const Window &window) {
  const uint64_t fields[] = {~(window.size - 1) & address_bits, window.core_address,
                             window.chip_address};
  Entry entry{1};
  for (unsigned i = 0; i < 3; ++i) {
    entry[1 + 2 * i] = fields[i];
    entry[2 + 2 * i] = fields[i] >> 32;
  }
  return entry;
}

bool shows(Entry entry, const Window &window) {
  entry[0] &= 1;
  return entry == encode(window);
}

// Entries that start below SBUF's window are libnrt's, beside which ours are known to work.
bool overlaps(const Entry &entry, const Window &window) {
  const uint64_t size = (~(entry[1] | uint64_t{entry[2]} << 32) & address_bits) + 1;
  const uint64_t start = entry[3] | uint64_t{entry[4]} << 32;
  return start >= sbuf_window(0).core_address && start < window.core_address + window.size &&
         window.core_address < start + size;
}

Entry read_entry(const Device &device, unsigned tpb, unsigned index) {
  const std::vector<uint32_t> words = device.read(entry_offset(tpb, index), Entry{}.size());
  Entry entry;
  std::copy(words.begin(), words.end(), entry.begin());
  return entry;
}

std::atomic<Mappings *> current;

void unmap_current() {
  if (Mappings *mappings = current.exchange(nullptr)) mappings->unmap_all();
}

void unmap_and_crash(int number) {
  unmap_current();
  signal(number, SIG_DFL);
  raise(number);
}

}  // namespace

Mappings::Mappings(const Device &device) : device_(device) {
  written_.reserve(tpb_count * entry_count);  // a handler must never see it move
  current = this;
  atexit(unmap_current);
  for (int number : {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL}) signal(number, unmap_and_crash);
}

Mappings::~Mappings() {
  unmap_all();
  current = nullptr;
}

void Mappings::require_free(unsigned tpb, const Window &window) const {
  for (unsigned index = 0; index < entry_count; ++index) {
    const Entry entry = read_entry(device_, tpb, index);
    // The very same entry is left over from a run that was killed, and is taken over.
    if (!is_valid(entry) || (index == window.entry && shows(entry, window))) continue;
    if (index == window.entry || overlaps(entry, window))
      fail("cannot map %#" PRIx64 " with entry %u of TPB %u: entry %u is valid for something "
           "else, at %#x, and was left alone\n"
           "  fix: end whatever else uses the device; if nothing does, reload the driver",
           window.core_address, window.entry, tpb, index, entry[3]);
  }
}

void Mappings::map(unsigned tpb, const Window &window) {
  const uint64_t offset = entry_offset(tpb, window.entry);
  const Entry entry = encode(window);
  written_.push_back({tpb, window, false});
  device_.write(offset, 0);
  for (unsigned i = 1; i < entry.size(); ++i) device_.write(offset + 4 * i, entry[i]);
  device_.write(offset, 1);
  if (!shows(read_entry(device_, tpb, window.entry), window))
    fail("entry %u of TPB %u does not read back as it was written", window.entry, tpb);
  written_.back().confirmed = true;
}

bool Mappings::unmap(const Written &written) const noexcept {
  const uint64_t offset = entry_offset(written.tpb, written.window.entry);
  Entry entry;
  const bool taken_over = written.confirmed &&
                          device_.try_read(offset, entry.data(), entry.size()) &&
                          is_valid(entry) && !shows(entry, written.window);
  if (taken_over) return true;
  return device_.try_write(offset, 0) && device_.try_read(offset, entry.data(), 1) &&
         !is_valid(entry);
}

bool Mappings::unmap_all() noexcept {
  bool gone = true;
  for (; !written_.empty(); written_.pop_back()) gone &= unmap(written_.back());
  if (gone) return true;
  static const char message[] =
      "error: a translation entry could not be cleared\n"
      "  fix: reload the driver before the device is used again\n";
  [[maybe_unused]] const ssize_t count = write(STDERR_FILENO, message, sizeof message - 1);
  return false;
}

}  // namespace gpsimd::runner
