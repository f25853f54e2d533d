#include "versions.hpp"

#include <nrt/nrt.h>
#include <nrt/nrt_version.h>

#include <string>

#include "error.hpp"
#include "files.hpp"
#include "model.hpp"

namespace gpsimd::runner {
namespace {

void require_version(const char *package, const std::string &found, const char *known) {
  if (found != known)
    fail("%s is version %s, but the device's registers are known only for %s\n"
         "  fix: install that version, which is part of Neuron SDK 2.33",
         package, found.c_str(), known);
}

std::string driver_version() {
  try {
    const std::string text = read_file("/sys/module/neuron/version");
    return text.substr(0, text.find('\n'));
  } catch (const std::runtime_error &error) {
    fail("%s\n  fix: install aws-neuronx-dkms, and run `modprobe neuron`", error.what());
  }
}

std::string libnrt_version() {
  nrt_version_t version{};
  check(nrt_get_version(&version, sizeof version), "nrt_get_version");
  return std::to_string(version.rt_major) + "." + std::to_string(version.rt_minor) + "." +
         std::to_string(version.rt_patch) + "." + std::to_string(version.rt_maintenance);
}

}  // namespace

void require_known_software() {
  require_version("the driver (aws-neuronx-dkms)", driver_version(), "2.31.7.0");
  require_version("libnrt (aws-neuronx-runtime-lib)", libnrt_version(), "2.35.30.0");
}

// Which of libnrt's two trn3 families the known-good machine reported is unknown, and so is the
// revision of its chips.
void require_known_chip() {
  nrt_instance_info_t info{};
  check(nrt_get_instance_info(&info, sizeof info), "nrt_get_instance_info");
  if (info.family != NRT_INSTANCE_TRN3 && info.family != NRT_INSTANCE_TRN3PDS98)
    fail("the chip is '%.16s' of instance family %u, but the registers are known only for "
         "Trainium3\n  fix: run on a trn3 instance",
         info.arch_name, info.family);
}

}  // namespace gpsimd::runner
