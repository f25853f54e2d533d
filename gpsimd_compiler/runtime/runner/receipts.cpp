#include "receipts.hpp"

#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include <string>

namespace gpsimd::runner {
namespace {

using Words = std::vector<uint32_t>;

struct Magic {
  uint32_t first, second;

  bool starts(const uint32_t *words) const { return words[0] == first && words[1] == second; }
};

constexpr Magic receipt_magic{GP_RECEIPT_MAGIC0, GP_RECEIPT_MAGIC1};
constexpr Magic log_magic{GP_LOG_MAGIC0, GP_LOG_MAGIC1};
constexpr uint32_t instruction_ram_end = 0x20000;

Words read_data_ram(const Device &device, unsigned tpb, unsigned core) {
  return device.read(memory_offset(tpb, core, data_ram), (data_ram_end - data_ram) / 4);
}

// Byte offsets, lowest first: the library's data lie below the stack, which may hold copies.
Words find_records(const Words &ram, Magic magic) {
  Words offsets;
  for (uint32_t offset = 0; offset + sizeof(gp_receipt_record) <= 4 * ram.size(); offset += 16)
    if (magic.starts(&ram[offset / 4])) offsets.push_back(offset);
  return offsets;
}

void erase_on_all_cores(const Device &device, unsigned tpb, const Words &ram, Magic magic) {
  for (uint32_t offset : find_records(ram, magic))
    for (unsigned core = 0; core < cores_per_tpb; ++core) {
      const uint64_t place = memory_offset(tpb, core, data_ram + offset);
      if (!magic.starts(device.read(place, 2).data())) continue;
      device.write(place, 0);
      device.write(place + 4, 0);
    }
}

std::string describe_status(uint32_t status) {
  const char *const meanings[] = {"barrier timeout", "element size", "lock timeout", "bad shape",
                                  "capacity, or HBM unmapped", "an index is out of bounds",
                                  "iDMA error or timeout"};
  std::string text = "status " + std::to_string(status);
  for (unsigned bit = 0; bit < std::size(meanings); ++bit)
    if (status >> bit & 1) text += std::string(" (") + meanings[bit] + ")";
  return text;
}

// Empty if there is none.
std::string fault_of(const gp_receipt_record &receipt, unsigned core, std::optional<unsigned> sites,
                     unsigned iterations) {
  const auto differs = [](const char *field, uint32_t found, uint32_t expected) {
    return field + (" is " + std::to_string(found)) + ", expected " + std::to_string(expected);
  };
  if (receipt.magic0 != receipt_magic.first || receipt.magic1 != receipt_magic.second)
    return "no receipt";
  if (receipt.status != 0) return describe_status(receipt.status);
  if (!sites) return "";
  const uint32_t calls = *sites * iterations, mask = *sites >= 32 ? ~0u : (1u << *sites) - 1;
  if (receipt.prid != core) return differs("prid", receipt.prid, core);
  if (receipt.calls != calls) return differs("calls", receipt.calls, calls);
  if (receipt.site_mask != mask) return differs("site_mask", receipt.site_mask, mask);
  if (receipt.entry_pc >= instruction_ram_end) return "entry_pc is outside instruction RAM";
  if (receipt.sp < data_ram || receipt.sp >= data_ram_end) return "sp is outside data RAM";
  return "";
}

void print_log(const Words &ram, uint32_t offset, unsigned tpb, unsigned core) {
  const uint32_t capacity = ram[(offset + offsetof(gp_log_record, capacity)) / 4];
  const uint32_t written = ram[(offset + offsetof(gp_log_record, written)) / 4];
  const size_t start = offset + offsetof(gp_log_record, text);
  if (capacity == 0 || start + capacity > 4 * ram.size()) {
    printf("log of TPB %u core %u: damaged, with a capacity of %u\n", tpb, core, capacity);
    return;
  }
  const uint32_t lost = written > capacity ? written - capacity : 0;
  printf("log of TPB %u core %u", tpb, core);
  if (lost != 0) printf(", without its first %u bytes", lost);
  std::string text = ":\n";
  const char *ring = reinterpret_cast<const char *>(ram.data()) + start;
  for (uint32_t position = lost; position < written; ++position) text += ring[position % capacity];
  if (text.back() != '\n') text += '\n';
  fwrite(text.data(), 1, text.size(), stdout);
}

}  // namespace

void erase_stale_records(const Device &device, unsigned tpb, bool logs) {
  // A core has a log only if it has printed, so core 0 does not speak for the others.
  for (unsigned core = 0; core < (logs ? cores_per_tpb : 1); ++core) {
    const Words ram = read_data_ram(device, tpb, core);
    if (core == 0) erase_on_all_cores(device, tpb, ram, receipt_magic);
    erase_on_all_cores(device, tpb, ram, log_magic);
  }
}

std::vector<Receipts> read_receipts(const Device &device, const std::vector<unsigned> &tpbs) {
  std::vector<Receipts> found;
  for (unsigned tpb : tpbs) {
    const Words offsets = find_records(read_data_ram(device, tpb, 0), receipt_magic);
    if (offsets.empty()) continue;
    Receipts receipts{tpb, {}};
    for (unsigned core = 0; core < cores_per_tpb; ++core) {
      const Words words = device.read(memory_offset(tpb, core, data_ram + offsets[0]),
                                      sizeof(gp_receipt_record) / 4);
      memcpy(&receipts.cores[core], words.data(), sizeof(gp_receipt_record));
    }
    found.push_back(receipts);
  }
  return found;
}

bool receipts_are_good(const std::vector<Receipts> &found, std::optional<unsigned> sites,
                       unsigned iterations) {
  if (sites && found.size() != (*sites != 0)) {
    printf("found receipts on %zu TPBs, expected %d\n", found.size(), *sites != 0);
    return false;
  }
  bool good = true;
  for (const Receipts &receipts : found)
    for (unsigned core = 0; core < cores_per_tpb; ++core) {
      const std::string fault = fault_of(receipts.cores[core], core, sites, iterations);
      if (fault.empty()) continue;
      printf("TPB %u core %u: %s\n", receipts.tpb, core, fault.c_str());
      good = false;
    }
  return good;
}

void print_receipts(const std::vector<Receipts> &found) {
  for (const Receipts &receipts : found)
    for (unsigned core = 0; core < cores_per_tpb; ++core) {
      const gp_receipt_record &r = receipts.cores[core];
      printf("receipt of TPB %u core %u: ", receipts.tpb, core);
      if (r.magic0 != receipt_magic.first || r.magic1 != receipt_magic.second) puts("none");
      else
        printf("prid=%u calls=%u site_mask=%#x last_site=%u last_cycles=%u total_cycles=%u "
               "entry_pc=%#x sp=%#x status=%u user=%u,%u,%u,%u\n",
               r.prid, r.calls, r.site_mask, r.last_site, r.last_cycles, r.total_cycles, r.entry_pc,
               r.sp, r.status, r.user[0], r.user[1], r.user[2], r.user[3]);
    }
}

void print_logs(const Device &device, const std::vector<unsigned> &tpbs) {
  for (unsigned tpb : tpbs)
    for (unsigned core = 0; core < cores_per_tpb; ++core) {
      const Words ram = read_data_ram(device, tpb, core);
      const Words offsets = find_records(ram, log_magic);
      if (!offsets.empty()) print_log(ram, offsets[0], tpb, core);
    }
}

}  // namespace gpsimd::runner
