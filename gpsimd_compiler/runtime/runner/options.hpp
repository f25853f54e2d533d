// The command line, which is that of the reference toolchain's gpsimd-run plus one flag.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gpsimd::runner {

struct NamedFile {
  std::string name, path;
};

struct Options {
  std::string neff, hbm_parameter = "gp_hbm", save, profile;
  std::vector<NamedFile> inputs, expected;
  std::vector<std::string> hbm;
  std::optional<unsigned> sites, device;
  unsigned iterations = 1, vnc = 0;
  bool map = true, logs = false, receipts = false, quiet = false, help = false;
};

extern const char usage[];

// Also refuses a command line without --write-device-registers.
Options parse_options(int argc, char **argv);

}  // namespace gpsimd::runner
