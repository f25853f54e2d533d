/* What each core leaves in its own data RAM. A runner finds both by their magic words. */
#ifndef GPSIMD_RECORDS_H
#define GPSIMD_RECORDS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GP_RECEIPT_MAGIC0 0x4D495350u
#define GP_RECEIPT_MAGIC1 0x32504347u
#define GP_RECEIPT_USER_WORDS 4u

#define GP_LOG_MAGIC0 0x4B4C4F47u
#define GP_LOG_MAGIC1 0x31534D47u
#ifndef GP_LOG_SIZE
#define GP_LOG_SIZE 1024u
#endif

/* Updated after every call on a device. `magic0` is written last. */
typedef struct __attribute__((aligned(16))) gp_receipt_record {
  uint32_t magic0;
  uint32_t magic1;
  uint32_t prid;
  uint32_t calls;
  uint32_t site_mask; /* of sites 0 to 31 */
  uint32_t last_site;
  uint32_t last_cycles;
  uint32_t total_cycles;
  uint32_t entry_pc;
  uint32_t sp;
  uint32_t return_address;
  uint32_t status; /* ORed over all calls */
  uint32_t user[GP_RECEIPT_USER_WORDS];
} gp_receipt_record;

/* Set up by the first gp_printf. */
typedef struct __attribute__((aligned(16))) gp_log_record {
  uint32_t magic0;
  uint32_t magic1;
  uint32_t capacity;
  uint32_t written; /* bytes so far; the next goes to text[written % capacity] */
  uint32_t core;
  uint32_t printf_calls;
  uint32_t reserved[2];
  char text[GP_LOG_SIZE];
} gp_log_record;

extern volatile gp_receipt_record gp_receipt;
extern volatile gp_log_record gp_log;

#ifdef __cplusplus
}
#endif

#endif
