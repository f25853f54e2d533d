// The stand-in libnrt. One object holds the driver too, so nothing can link the one alone.
//
// A "NEFF" is text: the number of sites, then `in|out NAME BYTES CHIP_ADDRESS` for each tensor.
// The last tensor becomes the first plus 1, plus the last byte of each one that gp_hbm points to.
#include <nrt/nrt.h>
#include <nrt/nrt_experimental.h>
#include <nrt/nrt_profile.h>
#include <nrt/nrt_version.h>
#include <signal.h>

#include "driver.hpp"

struct nrt_tensor_t {
  char usage[4], name[256];
  size_t size;
  uint64_t chip_address;
  uint8_t *bytes;
  void *set;
};

struct nrt_model_t {
  unsigned sites, count;
  int vnc;
  nrt_tensor_t tensors[32];
};

namespace {

nrt_model_t loaded;
bool initialised;
unsigned live_sets;

// Traces a call, and says whether the test wants it to fail.
bool fails(const char *call) {
  trace("%s", call);
  return strcmp(call, setting("FAKE_FAILING_CALL")) == 0;
}

#define ENTER(condition) \
  REQUIRE(condition);    \
  if (fails(__func__)) return NRT_FAILURE

nrt_tensor_t *named(const char *name) {
  for (unsigned i = 0; i < loaded.count; ++i)
    if (strcmp(loaded.tensors[i].name, name) == 0) return &loaded.tensors[i];
  return nullptr;
}

// The memory of a tensor: for an output that is written in place, that of its input.
nrt_tensor_t *memory_of(const char *name) {
  char aliased[300];
  snprintf(aliased, sizeof aliased, "%s.must_alias_input", name);
  return named(aliased) ? named(aliased) : named(name);
}

uint8_t last_byte_of_tensor_at(uint32_t address) {
  for (unsigned i = 0; i < loaded.count; ++i) {
    const nrt_tensor_t &tensor = loaded.tensors[i];
    if (tensor.chip_address != translate(address)) continue;
    REQUIRE(translate(address + tensor.size - 1) == tensor.chip_address + tensor.size - 1);
    return tensor.bytes[tensor.size - 1];
  }
  violation("gp_hbm points to a tensor", __LINE__);
}

void leave_receipts(unsigned tpb, uint32_t address, uint32_t calls) {
  for (uint32_t core = 0; core < 8; ++core) {
    const uint32_t mask = loaded.sites >= 32 ? ~0u : (1u << loaded.sites) - 1;
    const uint32_t receipt[16] = {receipt_magic[0], receipt_magic[1], core, calls, mask, 0, 700,
                                  700 * calls, 0x10040, 0xB9A20, 0, 0, 10 + core};
    memcpy(word_at(tpb, core, address), receipt, sizeof receipt);
  }
}

void leave_log(unsigned core, uint32_t address, const char *text) {
  const uint32_t header[8] = {log_magic[0], log_magic[1], 16, uint32_t(strlen(text)), core, 1};
  uint32_t *log = word_at(model_tpb, core, address);
  memcpy(log, header, sizeof header);
  for (size_t i = 0; text[i]; ++i) reinterpret_cast<char *>(log + 8)[i % 16] = text[i];
}

void run_operators() {
  static uint32_t calls;
  calls += loaded.sites;
  leave_receipts(model_tpb, 0x93010, calls);
  if (getenv("FAKE_SECOND_TPB")) leave_receipts(other_live_tpb, 0x93010, calls);
  leave_log(2, 0x93100, "hello\n");
  leave_log(5, 0x93100, "0123456789abcdefghij");
  unsigned core, word, value;
  if (sscanf(setting("FAKE_RECEIPT"), "%u %u %u", &core, &word, &value) == 3)
    word_at(model_tpb, core, 0x93010)[word] = value;
}

}  // namespace

const char *nrt_get_status_as_str(NRT_STATUS status) {
  return status == NRT_TIMEOUT ? "NRT_TIMEOUT" : "NRT_FAILURE";
}

NRT_STATUS nrt_get_version(nrt_version_t *version, size_t size) {
  ENTER(size == 224);
  sscanf(setting("FAKE_LIBNRT", "2.35.30.0"), "%lu.%lu.%lu.%lu", &version->rt_major,
         &version->rt_minor, &version->rt_patch, &version->rt_maintenance);
  return NRT_SUCCESS;
}

NRT_STATUS nrt_init(nrt_framework_type_t framework, const char *, const char *) {
  ENTER(!initialised && framework == 1);
  trace("environment %s %s %s", setting("NEURON_RT_VISIBLE_CORES"), setting("NEURON_RT_LOG_LEVEL"),
        setting("NEURON_RT_EXEC_TIMEOUT"));
  initialised = true;
  if (!getenv("FAKE_NO_FIRMWARE"))
    for (unsigned tpb = 0; tpb < 8; ++tpb) {
      word_at(tpb, 0, 0x80878)[0] = 0x10;
      word_at(tpb, 0, 0x80878)[1] = tpb == model_tpb || tpb == other_live_tpb ? 0x80878 : 0;
    }
  plant_entry("4 0 fffc000000 80000000 100000000");  // one of libnrt's own
  plant_entry(setting("FAKE_ENTRY"));
  if (getenv("FAKE_STALE")) {
    leave_receipts(other_live_tpb, 0x92000, 9);
    *word_at(other_live_tpb, 7, 0x92000) = 1234;  // other data, which must stay
    leave_log(3, 0x92100, "stale");
  }
  return NRT_SUCCESS;
}

NRT_STATUS nrt_get_instance_info(nrt_instance_info_t *info, size_t size) {
  ENTER(initialised && size == 32);
  *info = {uint32_t(atoi(setting("FAKE_FAMILY", "14"))), 7, "stand-in", ""};
  return NRT_SUCCESS;
}

void nrt_close() {
  REQUIRE(initialised && !model_is_loaded);
  trace("nrt_close");
  initialised = false;
}

NRT_STATUS nrt_load(const void *neff, size_t size, int vnc, int count, nrt_model_t **model) {
  ENTER(initialised && !model_is_loaded && count == -1 && vnc == atoi(setting("FAKE_VNC")));
  FILE *text = fmemopen(const_cast<void *>(neff), size, "r");
  if (fscanf(text, "%u", &loaded.sites) != 1) return NRT_INVALID;
  for (nrt_tensor_t *t = loaded.tensors;
       fscanf(text, "%3s %255s %zu %lx", t->usage, t->name, &t->size, &t->chip_address) == 4; ++t)
    ++loaded.count;
  loaded.vnc = vnc;
  model_is_loaded = true;
  *model = &loaded;
  return NRT_SUCCESS;
}

NRT_STATUS nrt_unload(nrt_model_t *model) {
  REQUIRE(model == &loaded && model_is_loaded && live_sets == 0);
  for (const nrt_tensor_t &tensor : loaded.tensors) REQUIRE(tensor.bytes == nullptr);
  model_is_loaded = false;
  ENTER(!runner_has_mappings() || getenv("FAKE_MAY_STAY_MAPPED"));
  return NRT_SUCCESS;
}

NRT_STATUS nrt_get_model_tensor_info(nrt_model_t *model, nrt_tensor_info_array_t **infos) {
  ENTER(model == &loaded && model_is_loaded);
  *infos = static_cast<nrt_tensor_info_array_t *>(calloc(1, 8 + 32 * sizeof(nrt_tensor_info_t)));
  (*infos)->tensor_count = loaded.count;
  for (unsigned i = 0; i < loaded.count; ++i) {
    nrt_tensor_info_t &info = (*infos)->tensor_array[i];
    strcpy(info.name, loaded.tensors[i].name);
    info.usage = nrt_tensor_usage_t(loaded.tensors[i].usage[0] == 'o');
    info.size = loaded.tensors[i].size;
  }
  return NRT_SUCCESS;
}

NRT_STATUS nrt_free_model_tensor_info(nrt_tensor_info_array_t *infos) {
  free(infos);
  return NRT_SUCCESS;
}

NRT_STATUS nrt_tensor_allocate(nrt_tensor_placement_t placement, int vnc, size_t size,
                               const char *name, nrt_tensor_t **result) {
  nrt_tensor_t *tensor = named(name);
  ENTER(placement == 0 && vnc == loaded.vnc && tensor && !tensor->bytes && size == tensor->size);
  tensor->bytes = static_cast<uint8_t *>(calloc(size, 1));
  *result = tensor;
  return NRT_SUCCESS;
}

void nrt_tensor_free(nrt_tensor_t **tensor) {
  REQUIRE((*tensor)->bytes && (!runner_has_mappings() || getenv("FAKE_MAY_STAY_MAPPED")));
  free((*tensor)->bytes);
  (*tensor)->bytes = nullptr;
  *tensor = nullptr;
}

NRT_STATUS nrt_tensor_write(nrt_tensor_t *tensor, const void *bytes, size_t offset, size_t size) {
  ENTER(tensor->bytes && offset == 0 && size == tensor->size);
  memcpy(tensor->bytes, bytes, size);
  return NRT_SUCCESS;
}

NRT_STATUS nrt_tensor_read(const nrt_tensor_t *tensor, void *bytes, size_t offset, size_t size) {
  ENTER(tensor->bytes && offset == 0 && size == tensor->size);
  memcpy(bytes, tensor->bytes, size);
  return NRT_SUCCESS;
}

NRT_STATUS nrt_tensor_get_device_allocation_info(const nrt_tensor_t *tensor,
                                                 nrt_tensor_device_allocation_info_t *info) {
  ENTER(tensor->bytes);
  *info = {tensor->chip_address, tensor->size, 0};
  return NRT_SUCCESS;
}

NRT_STATUS nrt_allocate_tensor_set(nrt_tensor_set_t **set) {
  ENTER(initialised);
  *set = malloc(1);
  ++live_sets;
  return NRT_SUCCESS;
}

NRT_STATUS nrt_add_tensor_to_tensor_set(nrt_tensor_set_t *set, const char *name,
                                        nrt_tensor_t *tensor) {
  ENTER(set && tensor == memory_of(name) && !named(name)->set);
  named(name)->set = set;
  return NRT_SUCCESS;
}

void nrt_destroy_tensor_set(nrt_tensor_set_t **set) {
  free(*set);
  *set = nullptr;
  --live_sets;
}

NRT_STATUS nrt_profile_start(nrt_model_t *model, const char *path) {
  ENTER(model == &loaded && strcmp(path, "run.ntff") == 0);
  return NRT_SUCCESS;
}

NRT_STATUS nrt_profile_stop(const char *path) {
  ENTER(strcmp(path, "run.ntff") == 0);
  return NRT_SUCCESS;
}

NRT_STATUS nrt_execute(nrt_model_t *model, const nrt_tensor_set_t *in, nrt_tensor_set_t *out) {
  ENTER(model == &loaded && model_is_loaded && in != out);
  for (unsigned i = 0; i < loaded.count; ++i)
    REQUIRE(loaded.tensors[i].set == (loaded.tensors[i].usage[0] == 'o' ? out : in));
  const nrt_tensor_t &first = loaded.tensors[0];
  const nrt_tensor_t &last = *memory_of(loaded.tensors[loaded.count - 1].name);
  for (size_t i = 0; i < last.size; ++i) REQUIRE(&last == &first || last.bytes[i] == 0xA5);

  const sigset_t none{};
  if (getenv("FAKE_UNBLOCK")) sigprocmask(SIG_SETMASK, &none, nullptr);
  if (getenv("FAKE_SIGNAL")) kill(getpid(), atoi(getenv("FAKE_SIGNAL")));
  if (getenv("FAKE_EXIT")) exit(7);
  if (getenv("FAKE_THROW")) throw 7;
  if (loaded.sites != 0) {
    if (translate(0xD0000000) != 0x802000000000 || translate(0xD1FFFFFF) != 0x802001FFFFFF)
      return NRT_TIMEOUT;
    run_operators();
  }
  uint8_t addend = 1;
  if (const nrt_tensor_t *parameter = named("gp_hbm")) {
    const uint32_t *table = reinterpret_cast<uint32_t *>(parameter->bytes);
    REQUIRE(table[15] == 0x48424D31);
    for (unsigned k = 0; k < 14 && table[k] != 0; ++k) addend += last_byte_of_tensor_at(table[k]);
  }
  for (size_t i = 0; i < last.size; ++i) last.bytes[i] = first.bytes[i] + addend;
  plant_entry(setting("FAKE_LATER_ENTRY"));
  return getenv("FAKE_TIMEOUT") ? NRT_TIMEOUT : NRT_SUCCESS;
}
