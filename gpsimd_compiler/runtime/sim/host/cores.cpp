#include "cores.hpp"

#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../rounds.hpp"
#include "core.hpp"
#include "hooks.hpp"
#include "margins.hpp"

namespace gpsimd::sim {
namespace {

// A core's process, and the socket over which it is given turns and says why they ended.
struct CoreProcess {
  pid_t id;
  int socket;
};

[[noreturn]] void report_death(uint32_t core, pid_t id, double seconds) {
  int status = 0;
  waitpid(id, &status, 0);
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF) stop_for_time(core, seconds);
  if (WIFSIGNALED(status)) {
    stop("core %u crashed: %s\nfix: run it on xtensa or with sanitizers to find the line", core,
         strsignal(WTERMSIG(status)));
  }
  if (WEXITSTATUS(status) == kStoppedExitStatus) _exit(kStoppedExitStatus);  // it has said why
  stop("core %u exited with status %d before the operator returned", core, WEXITSTATUS(status));
}

}  // namespace

void run_on_host(gp_op_fn op, Sbuf &sbuf, double seconds, const Hbm &hbm) {
  gp_host_hbm_window = reinterpret_cast<uintptr_t>(hbm.bytes());
  gp_host_sbuf_window = reinterpret_cast<uintptr_t>(sbuf.bytes());
  poison_margins(sbuf);
  Sharing sharing(sbuf, gp_host_sbuf_window);

  CoreProcess cores[GP_NUM_CORES];
  for (uint32_t core = 0; core < GP_NUM_CORES; ++core) {
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) != 0) stop("cannot connect core %u", core);
    cores[core] = {fork(), sockets[0]};
    if (cores[core].id < 0) stop("cannot start a process for core %u", core);
    if (cores[core].id == 0) {
      // With only this process's parent holding the other ends, its exit ends every core.
      for (uint32_t other = 0; other <= core; ++other) close(cores[other].socket);
      become_core({op, sharing, hbm, core, sockets[1], seconds});
    }
    close(sockets[1]);
  }

  const auto take_turn = [&](uint32_t core) {
    Pause pause{};
    if (send(cores[core].socket, &pause, 1, MSG_NOSIGNAL) != 1 ||
        read(cores[core].socket, &pause, 1) != 1) {
      report_death(core, cores[core].id, seconds);
    }
    return pause;
  };
  run_rounds(sharing, take_turn, [] {});

  for (const CoreProcess &core : cores) {
    close(core.socket);
    waitpid(core.id, nullptr, 0);
  }
  check_margins(sbuf);
  if (hooked()) sharing.check_outputs_written();  // else plain stores have gone unseen
}

}  // namespace gpsimd::sim
