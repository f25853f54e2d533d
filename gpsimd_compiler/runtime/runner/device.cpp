#include "device.hpp"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "error.hpp"

namespace gpsimd::runner {
namespace {

struct DeviceInfo {
  uint32_t architecture, revision, connected_count, connected[8];
  uint64_t bar_address[2], bar_size[2];
};

struct BarAccess {
  uint32_t bar;
  uint64_t *addresses;
  uint32_t *data;
  uint32_t count;
};

// The driver's request numbers hold the size of a pointer, not of the structure.
constexpr unsigned long device_info = _IOR('N', 3, void *), bar_read = _IOR('N', 11, void *),
                        bar_write = _IOW('N', 12, void *);
constexpr uint32_t words_per_read = 100;
constexpr uint32_t firmware_context = 0x80878;

}  // namespace

Device::Device(unsigned index)
    : path_("/dev/neuron" + std::to_string(index)), file_(open(path_.c_str(), O_RDWR | O_CLOEXEC)) {
  if (file_ < 0)
    fail("cannot open %s: %s\n  fix: `neuron-ls` lists the devices", path_.c_str(),
         strerror(errno));
  try {
    lock_and_locate();
  } catch (...) {
    close(file_);
    throw;
  }
}

Device::~Device() { close(file_); }

void Device::lock_and_locate() {
  // A lock on the device itself holds across users, and the kernel drops it however we end.
  if (flock(file_, LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) fail("cannot lock %s: %s", path_.c_str(), strerror(errno));
    fail("another process is using %s\n  fix: wait for it to end", path_.c_str());
  }
  DeviceInfo info{};
  if (ioctl(file_, device_info, &info) != 0)
    fail("the driver does not describe %s: %s", path_.c_str(), strerror(errno));
  if (info.bar_size[0] < tpb_offset(tpb_count))
    fail("BAR0 of %s has %#" PRIx64 " bytes, but that of a Trainium3 has at least %#" PRIx64,
         path_.c_str(), info.bar_size[0], tpb_offset(tpb_count));
  bar_ = info.bar_address[0];
}

std::vector<unsigned> Device::live_tpbs() const {
  std::vector<unsigned> live;
  for (unsigned tpb = 0; tpb < tpb_count; ++tpb) {
    const std::vector<uint32_t> context = read(memory_offset(tpb, 0, firmware_context), 2);
    if (context[0] == 0x10 && context[1] == firmware_context) live.push_back(tpb);
  }
  if (live.empty())
    fail("no core of %s runs the known GPSIMD firmware\n"
         "  fix: check that --device is the device of NEURON_RT_VISIBLE_CORES",
         path_.c_str());
  return live;
}

bool Device::try_read(uint64_t offset, uint32_t *words, size_t count) const noexcept {
  for (size_t done = 0; done < count; done += words_per_read) {
    uint64_t addresses[words_per_read];
    BarAccess request{0, addresses, words + done, 0};
    for (; request.count < words_per_read && done + request.count < count; ++request.count)
      addresses[request.count] = bar_ + offset + 4 * (done + request.count);
    if (ioctl(file_, bar_read, &request) != 0) return false;
  }
  return true;
}

bool Device::try_write(uint64_t offset, uint32_t word) const noexcept {
  uint64_t address = bar_ + offset;
  BarAccess request{0, &address, &word, 1};
  return ioctl(file_, bar_write, &request) == 0;
}

std::vector<uint32_t> Device::read(uint64_t offset, size_t words) const {
  std::vector<uint32_t> result(words);
  if (!try_read(offset, result.data(), words))
    fail("cannot read %s at %#" PRIx64 ": %s", path_.c_str(), offset, strerror(errno));
  return result;
}

void Device::write(uint64_t offset, uint32_t word) const {
  if (!try_write(offset, word))
    fail("cannot write %s at %#" PRIx64 ": %s", path_.c_str(), offset, strerror(errno));
}

}  // namespace gpsimd::runner
