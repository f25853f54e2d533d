// A stand-in for libnrt's headers: only what the runner uses, with the real signatures and layouts.
#pragma once

#include <stddef.h>
#include <stdint.h>

extern "C" {

enum NRT_STATUS { NRT_SUCCESS = 0, NRT_FAILURE = 1, NRT_INVALID = 2, NRT_TIMEOUT = 5 };
enum nrt_framework_type_t { NRT_FRAMEWORK_TYPE_NO_FW = 1 };
enum nrt_tensor_placement_t { NRT_TENSOR_PLACEMENT_DEVICE = 0 };
enum { NRT_INSTANCE_TRN3 = 14, NRT_INSTANCE_TRN3PDS98 = 15 };

struct nrt_model_t;
struct nrt_tensor_t;
using nrt_tensor_set_t = void;

struct nrt_instance_info_t {
  uint32_t family, size;
  char arch_name[16], device_revision[8];
};

struct nrt_tensor_device_allocation_info_t {
  uint64_t physical_address;
  size_t size;
  int hbm_index;
};

const char *nrt_get_status_as_str(NRT_STATUS);
NRT_STATUS nrt_init(nrt_framework_type_t, const char *, const char *);
NRT_STATUS nrt_get_instance_info(nrt_instance_info_t *, size_t);
void nrt_close();

NRT_STATUS nrt_load(const void *, size_t, int32_t vnc, int32_t vnc_count, nrt_model_t **);
NRT_STATUS nrt_execute(nrt_model_t *, const nrt_tensor_set_t *inputs, nrt_tensor_set_t *outputs);
NRT_STATUS nrt_unload(nrt_model_t *);

NRT_STATUS nrt_tensor_allocate(nrt_tensor_placement_t, int vnc, size_t, const char *,
                               nrt_tensor_t **);
NRT_STATUS nrt_tensor_write(nrt_tensor_t *, const void *, size_t offset, size_t size);
NRT_STATUS nrt_tensor_read(const nrt_tensor_t *, void *, size_t offset, size_t size);
NRT_STATUS nrt_tensor_get_device_allocation_info(const nrt_tensor_t *,
                                                 nrt_tensor_device_allocation_info_t *);
void nrt_tensor_free(nrt_tensor_t **);

NRT_STATUS nrt_allocate_tensor_set(nrt_tensor_set_t **);
NRT_STATUS nrt_add_tensor_to_tensor_set(nrt_tensor_set_t *, const char *, nrt_tensor_t *);
void nrt_destroy_tensor_set(nrt_tensor_set_t **);
}
