#include "options.hpp"

#include <stdlib.h>

#include "error.hpp"

namespace gpsimd::runner {

const char usage[] =
    "usage: gpsimd-device-run FILE.neff --write-device-registers --in NAME=FILE.npy ...\n"
    "  [--expect NAME=FILE.npy ...] [--sites N] [--iters N] [--device D] [--vnc V] [--no-map]\n"
    "  [--hbm TENSOR ...] [--hbm-param NAME] [--logs] [--receipts] [--save DIR]\n"
    "  [--profile FILE.ntff] [--quiet]";

namespace {

unsigned number(const std::string &flag, const std::string &text, unsigned least, unsigned most) {
  const unsigned long value = strtoul(text.c_str(), nullptr, 10);
  if (text.find_first_not_of("0123456789") != std::string::npos || value < least || value > most)
    fail("%s expects a number from %u to %u, found '%s'", flag.c_str(), least, most, text.c_str());
  return value;
}

void add_file(std::vector<NamedFile> &files, const std::string &flag, const std::string &text) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos)
    fail("%s expects NAME=FILE.npy, found '%s'", flag.c_str(), text.c_str());
  const std::string name = text.substr(0, equals);
  for (const NamedFile &file : files)
    if (file.name == name) fail("%s names %s twice", flag.c_str(), name.c_str());
  files.push_back({name, text.substr(equals + 1)});
}

// libnrt picks the core and --device picks the registers. Nothing tells us that they agree.
void require_core_and_device_together(const Options &options) {
  const char *visible = getenv("NEURON_RT_VISIBLE_CORES");
  if (options.device.value_or(0) != 0 && visible == nullptr)
    fail("--device is %u, but the NEFF would run on the machine's first core\n"
         "  fix: set NEURON_RT_VISIBLE_CORES to a core of that device",
         *options.device);
  if (!options.device && (options.vnc != 0 || (visible != nullptr && atoi(visible) != 0)))
    fail("NEURON_RT_VISIBLE_CORES or --vnc picks a core that may not be on device 0\n"
         "  fix: name that core's device with --device, or run on core 0");
}

}  // namespace

Options parse_options(int argc, char **argv) {
  Options options;
  bool allowed = false;
  for (int i = 1; i < argc; ++i) {
    const std::string word = argv[i];
    const auto has_value = [&] { return i + 1 < argc && argv[i + 1][0] && argv[i + 1][0] != '-'; };
    const auto value = [&]() -> std::string {
      if (!has_value()) fail("%s expects a value\n%s", word.c_str(), usage);
      return argv[++i];
    };
    // After the NEFF, a list may be given with one flag as well as by repeating the flag.
    const auto each_value = [&](auto take) {
      do take(value());
      while (!options.neff.empty() && has_value());
    };
    if (word == "--in") each_value([&](auto text) { add_file(options.inputs, word, text); });
    else if (word == "--expect")
      each_value([&](auto text) { add_file(options.expected, word, text); });
    else if (word == "--hbm") each_value([&](auto text) { options.hbm.push_back(text); });
    else if (word == "--sites") options.sites = number(word, value(), 0, 256);
    else if (word == "--iters") options.iterations = number(word, value(), 1, 1000000);
    else if (word == "--device") options.device = number(word, value(), 0, 1023);
    else if (word == "--vnc") options.vnc = number(word, value(), 0, 1023);
    else if (word == "--hbm-param") options.hbm_parameter = value();
    else if (word == "--save") options.save = value();
    else if (word == "--profile") options.profile = value();
    else if (word == "--no-map") options.map = false;
    else if (word == "--logs") options.logs = true;
    else if (word == "--receipts") options.receipts = true;
    else if (word == "--quiet") options.quiet = true;
    else if (word == "--help" || word == "-h") options.help = true;
    else if (word == "--write-device-registers") allowed = true;
    else if (word[0] != '-' && options.neff.empty()) options.neff = word;
    else fail("unexpected argument '%s'\n%s", word.c_str(), usage);
  }
  if (options.help) return options;
  if (options.neff.empty()) fail("expected a NEFF\n%s", usage);
  if (!allowed)
    fail("this program writes undocumented registers on every live core of the device\n"
         "  fix: make sure that nothing else uses the device, and pass --write-device-registers");
  if (!options.map && !options.hbm.empty()) fail("--hbm needs the mappings that --no-map forbids");
  require_core_and_device_together(options);
  return options;
}

}  // namespace gpsimd::runner
