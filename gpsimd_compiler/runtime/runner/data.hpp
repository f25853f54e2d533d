// The arrays that the command line names, and how they meet the model's tensors.
#pragma once

#include <vector>

#include "files.hpp"
#include "model.hpp"
#include "options.hpp"

namespace gpsimd::runner {

// The input or output of that name. `flag` is what named it, for the error if there is none.
const Tensor &find_tensor(const Model &model, const std::string &name, const char *flag);

class Data {
 public:
  // Reads every file, so that a bad one is found before the device is touched.
  explicit Data(const Options &options);

  // Also checks that names and sizes agree with the model's.
  void write_inputs(const Model &model) const;

  // Prints what differs.
  bool outputs_match(const Model &model, unsigned iteration) const;
  void save_outputs(const Model &model) const;

 private:
  const Options &options_;
  std::vector<Array> inputs_, expected_;  // in the order of the options
};

// So that an output which nothing writes cannot match by holding an earlier result.
void poison_outputs(const Model &model);

}  // namespace gpsimd::runner
