#include "interrupts.hpp"

#include <signal.h>
#include <string.h>

#include "error.hpp"

namespace gpsimd::runner {
namespace {

constexpr int interrupts[] = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT,
                              SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU};
sigset_t held;
volatile sig_atomic_t caught;  // by a thread of libnrt that does not block them

int pending_interrupt() {
  sigset_t pending;
  sigpending(&pending);
  for (int number : interrupts)
    if (sigismember(&held, number) && sigismember(&pending, number)) return number;
  return caught;
}

}  // namespace

void hold_interrupts() {
  // A closed pipe or a full quota then fails a write instead of ending the process.
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  sigemptyset(&held);
  for (int number : interrupts) {
    struct sigaction action;
    sigaction(number, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;  // nohup keeps its meaning
    sigaddset(&held, number);
    signal(number, [](int arrived) { caught = arrived; });
  }
  sigprocmask(SIG_BLOCK, &held, nullptr);
}

void check_interrupts() {
  if (const int number = pending_interrupt()) fail("stopped by a signal: %s", strsignal(number));
}

void deliver_interrupts() {
  const int number = pending_interrupt();
  if (number == 0) return;
  signal(number, SIG_DFL);
  raise(number);
  sigprocmask(SIG_UNBLOCK, &held, nullptr);
}

}  // namespace gpsimd::runner
