// gp_printf, and the ring that keeps its text.
#include <gpsimd/records.h>

volatile gp_log_record gp_log;
