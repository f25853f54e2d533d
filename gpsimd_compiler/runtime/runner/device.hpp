// The registers and core memories of one Trainium3, through the driver's access to BAR0.
// None of these addresses is documented: the reference toolchain's authors found them.
#pragma once

#include <stdint.h>

#include <string>
#include <vector>

namespace gpsimd::runner {

// A TPB is a physical NeuronCore. Each has eight GPSIMD cores.
constexpr unsigned tpb_count = 8, cores_per_tpb = 8;
constexpr uint32_t data_ram = 0x80000, data_ram_end = 0xC0000;

constexpr uint64_t tpb_offset(unsigned tpb) { return 0xD0000000 + tpb * uint64_t{0x4000000}; }
constexpr uint64_t memory_offset(unsigned tpb, unsigned core, uint32_t address) {
  return tpb_offset(tpb) + 0x3100000 + core * 0x100000 + address;
}

class Device {
 public:
  // Opens /dev/neuron<index> and locks it against other runs of this program.
  explicit Device(unsigned index);
  ~Device();
  Device(const Device &) = delete;

  // The TPBs whose GPSIMD firmware is up.
  std::vector<unsigned> live_tpbs() const;

  std::vector<uint32_t> read(uint64_t offset, size_t words) const;
  void write(uint64_t offset, uint32_t word) const;

  // These neither allocate nor throw, so a signal handler may call them.
  bool try_read(uint64_t offset, uint32_t *words, size_t count) const noexcept;
  bool try_write(uint64_t offset, uint32_t word) const noexcept;

 private:
  void lock_and_locate();

  std::string path_;
  int file_;
  uint64_t bar_ = 0;
};

}  // namespace gpsimd::runner
