#pragma once

// Like the real header, this one needs nrt.h to be included first.
struct nrt_version_t {
  uint64_t rt_major, rt_minor, rt_patch, rt_maintenance;
  char rt_detail[128], git_hash[64];
};

extern "C" NRT_STATUS nrt_get_version(nrt_version_t *, size_t);
