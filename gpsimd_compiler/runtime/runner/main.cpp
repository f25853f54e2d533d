// Runs an injected NEFF on a trn3: load, map, execute, compare, read the receipts, unmap.
// This program has only met stand-ins for libnrt and the driver. See docs/device-runner.md.
#include "data.hpp"
#include "device.hpp"
#include "error.hpp"
#include "interrupts.hpp"
#include "mappings.hpp"
#include "model.hpp"
#include "options.hpp"
#include "receipts.hpp"
#include "versions.hpp"

namespace gpsimd::runner {
namespace {

// Which TPB will run the model cannot be asked, so every live one is prepared.
void prepare_cores(const Options &options, const Device &device, const std::vector<unsigned> &tpbs,
                   Mappings &mappings) {
  if (options.map)
    for (unsigned tpb : tpbs) mappings.require_free(tpb, sbuf_window(tpb));
  for (unsigned tpb : tpbs) {
    erase_stale_records(device, tpb, options.logs);
    if (options.map) mappings.map(tpb, sbuf_window(tpb));
  }
}

void map_hbm(const Options &options, const Model &model, const std::vector<unsigned> &tpbs,
             Mappings &mappings) {
  std::vector<Allocation> allocations;
  for (const std::string &name : options.hbm) {
    const Tensor &tensor = find_tensor(model, name, "--hbm");
    allocations.push_back({name, tensor.chip_address(), tensor.size});
  }
  const HbmLayout layout = lay_out_hbm(allocations);
  const Tensor &parameter = find_tensor(model, options.hbm_parameter, "--hbm-param");
  if (!parameter.is_input || parameter.size != sizeof layout.table)
    fail("%s cannot hold the HBM addresses: expected an int32[1, 16] input, found an %s of %zu "
         "bytes",
         parameter.name.c_str(), parameter.is_input ? "input" : "output", parameter.size);

  for (unsigned tpb : tpbs)
    for (const Window &window : layout.windows) mappings.require_free(tpb, window);
  for (unsigned tpb : tpbs)
    for (const Window &window : layout.windows) mappings.map(tpb, window);
  parameter.write(layout.table);
}

bool execute_and_check(const Options &options, const Data &data, const Device &device,
                       const std::vector<unsigned> &tpbs, Model &model) {
  bool passed = true;
  for (unsigned iteration = 1; iteration <= options.iterations; ++iteration) {
    poison_outputs(model);
    check_interrupts();
    const NRT_STATUS status = model.execute(iteration == options.iterations ? options.profile : "");
    check_interrupts();
    if (status != NRT_SUCCESS) {
      // How far each core came is the only clue to a hang.
      print_receipts(read_receipts(device, tpbs));
      if (options.logs) print_logs(device, tpbs);
      check(status, "nrt_execute");
    }
    const bool match = data.outputs_match(model, iteration);
    if (match && !options.quiet)
      printf("iteration %u: outputs compared: %zu, none differs\n", iteration,
             options.expected.size());
    passed &= match;
  }

  const std::vector<Receipts> receipts = read_receipts(device, tpbs);
  if (options.receipts) print_receipts(receipts);
  if (options.logs) print_logs(device, tpbs);
  passed &= receipts_are_good(receipts, options.sites, options.iterations);
  if (!options.save.empty()) data.save_outputs(model);
  return passed;
}

bool run(const Options &options) {
  const std::string neff = read_file(options.neff);
  const Data data(options);
  if (!options.save.empty()) make_folders(options.save);
  require_known_software();

  // Destructors run in reverse: the mappings go before their tensors, and the lock goes last.
  hold_interrupts();
  const Device device(options.device.value_or(0));
  const Runtime runtime;
  require_known_chip();
  Model model(neff, options.vnc);
  check_interrupts();
  Mappings mappings(device);

  const std::vector<unsigned> tpbs = device.live_tpbs();
  prepare_cores(options, device, tpbs, mappings);
  model.allocate_tensors();
  data.write_inputs(model);
  if (!options.hbm.empty()) map_hbm(options, model, tpbs, mappings);
  const bool passed = execute_and_check(options, data, device, tpbs, model);

  if (!mappings.unmap_all()) fail("the device is not as it was found");
  model.unload();
  check_interrupts();
  return passed;
}

}  // namespace
}  // namespace gpsimd::runner

int main(int argc, char **argv) {
  using namespace gpsimd::runner;
  setvbuf(stdout, nullptr, _IOLBF, 0);
  int status = 2;
  try {
    const Options options = parse_options(argc, argv);
    if (options.help) return puts(usage) < 0 ? 2 : 0;
    status = run(options) ? 0 : 1;
  } catch (const std::exception &error) {
    fprintf(stderr, "error: %s\n", error.what());
  } catch (...) {
    fputs("error: libnrt threw an exception\n", stderr);
  }
  puts(status == 0 ? "RESULT: PASS" : "RESULT: FAIL");
  deliver_interrupts();
  return status;
}
