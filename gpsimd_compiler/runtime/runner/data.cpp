#include "data.hpp"

#include "error.hpp"

namespace gpsimd::runner {
namespace {

enum class Usage { input, output, either };

const Tensor &find(const Model &model, const std::string &name, Usage usage, const char *flag) {
  std::string choices;
  for (const Tensor &tensor : model.tensors()) {
    if (usage != Usage::either && tensor.is_input != (usage == Usage::input)) continue;
    if (tensor.name == name) return tensor;
    choices += " " + tensor.name;
  }
  fail("%s names %s, but expected one of:%s", flag, name.c_str(), choices.c_str());
}

void require_size(const Tensor &tensor, const NamedFile &file, const Array &array) {
  if (array.bytes.size() != tensor.size)
    fail("%s has %zu bytes of data, but the NEFF's %s has %zu", file.path.c_str(),
         array.bytes.size(), tensor.name.c_str(), tensor.size);
}

}  // namespace

const Tensor &find_tensor(const Model &model, const std::string &name, const char *flag) {
  return find(model, name, Usage::either, flag);
}

Data::Data(const Options &options) : options_(options) {
  for (const NamedFile &file : options.inputs) inputs_.push_back(read_npy(file.path));
  for (const NamedFile &file : options.expected) expected_.push_back(read_npy(file.path));
}

void Data::write_inputs(const Model &model) const {
  for (size_t i = 0; i < expected_.size(); ++i) {
    const NamedFile &file = options_.expected[i];
    require_size(find(model, file.name, Usage::output, "--expect"), file, expected_[i]);
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Tensor &tensor = find(model, options_.inputs[i].name, Usage::input, "--in");
    require_size(tensor, options_.inputs[i], inputs_[i]);
    tensor.write(inputs_[i].bytes.data());
  }
  for (const Tensor &tensor : model.tensors()) {
    bool given = !options_.hbm.empty() && tensor.name == options_.hbm_parameter;
    for (const NamedFile &file : options_.inputs) given |= file.name == tensor.name;
    if (tensor.is_input && !given)
      fail("the NEFF's input %s has no value\n  fix: pass --in %s=FILE.npy", tensor.name.c_str(),
           tensor.name.c_str());
  }
}

bool Data::outputs_match(const Model &model, unsigned iteration) const {
  bool match = true;
  for (size_t i = 0; i < expected_.size(); ++i) {
    const Tensor &tensor = find(model, options_.expected[i].name, Usage::output, "--expect");
    const std::string found = tensor.read(), &wanted = expected_[i].bytes;
    if (found == wanted) continue;
    size_t first = 0, count = 0;
    for (size_t byte = 0; byte < found.size(); ++byte)
      if (found[byte] != wanted[byte] && count++ == 0) first = byte;
    printf("iteration %u: %s differs in %zu of %zu bytes; byte %zu is 0x%02x, expected 0x%02x\n",
           iteration, tensor.name.c_str(), count, found.size(), first, uint8_t(found[first]),
           uint8_t(wanted[first]));
    match = false;
  }
  return match;
}

void Data::save_outputs(const Model &model) const {
  for (const Tensor &tensor : model.tensors()) {
    if (tensor.is_input) continue;
    if (tensor.name.find('/') != std::string::npos)
      fail("--save cannot make a file name of the output %s", tensor.name.c_str());
    Array array{uint8_header(tensor.size), tensor.read()};
    for (size_t i = 0; i < expected_.size(); ++i)
      if (options_.expected[i].name == tensor.name) array.header = expected_[i].header;
    write_npy(options_.save + "/" + tensor.name + ".npy", array);
  }
}

void poison_outputs(const Model &model) {
  for (const Tensor &tensor : model.tensors())
    if (!tensor.is_input && !tensor.is_in_place)
      tensor.write(std::string(tensor.size, '\xA5').data());
}

}  // namespace gpsimd::runner
