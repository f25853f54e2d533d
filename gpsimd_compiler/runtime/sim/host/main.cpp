// Linked with operators, this runs one call of one of them. Usage: OPERATOR CALL_FILE SECONDS
#include <dlfcn.h>
#include <stdlib.h>

#include "../call_file.hpp"
#include "cores.hpp"

int main(int argc, char **argv) {
  using namespace gpsimd::sim;
  if (argc != 4) stop("usage: %s OPERATOR CALL_FILE SECONDS", argv[0]);
  const auto op = reinterpret_cast<gp_op_fn>(dlsym(RTLD_DEFAULT, argv[1]));
  if (op == nullptr) stop("there is no operator named %s", argv[1]);

  CallFile call(argv[2]);
  run_on_host(op, call.sbuf(), atof(argv[3]), call.hbm());
  call.save();
}
