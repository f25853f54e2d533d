#include <gpsimd/records.h>

static_assert(sizeof(gp_receipt_record) == 64, "runners rely on this layout");

volatile gp_receipt_record gp_receipt;
