#include "core.hpp"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "../rounds.hpp"
#include "margins.hpp"

uintptr_t gp_host_sbuf_window, gp_host_hbm_window;

// The bounds of this program's image, from the linker.
extern "C" char __executable_start[], _end[];

namespace gpsimd::sim {
namespace {

// Large enough that an oversized frame lands in it, and not in someone else's memory.
constexpr size_t kStackMappingBytes = 64 << 20;

// Usable beyond the budget, since the simulator's own functions run on the operator's stack.
constexpr size_t kSimulatorStackBytes = 16 << 10;

class HostCore final : public LocalMemory {
 public:
  explicit HostCore(const CoreTask &task)
      : task_(task),
        channel_(task.core, task.sbuf, task.hbm, {gp_host_sbuf_window, gp_host_hbm_window}, *this) {}

  [[noreturn]] void run();
  uint8_t *find(uintptr_t address, uint32_t size) override;

  // For the port layer, which passes its frame address: where the operator's stack ends.
  void check_stack(const void *frame);
  Channel &channel() { return channel_; }
  void pause(Pause reason);
  void pass_barrier() { task_.sbuf.pass_barrier(); }

  // Stops with a message if a faulting address has a known cause.
  void explain_fault(uintptr_t address) const;

 private:
  void await_turn() const;
  void guard_stack() const;
  void call_operator();
  [[noreturn]] void stack_exceeded(uintptr_t lowest) const;

  const CoreTask &task_;
  Channel channel_;
  uintptr_t stack_mapping_ = 0;
  uintptr_t stack_top_ = 0;
  uintptr_t stack_pointer_ = 0;
};

HostCore *this_core;

void on_fault(int, siginfo_t *info, void *) {
  this_core->explain_fault(reinterpret_cast<uintptr_t>(info->si_addr));
  // Otherwise the access is retried, and now kills the process.
}

void catch_faults() {
  static char handler_stack[64 << 10];
  stack_t stack{};
  stack.ss_sp = handler_stack;
  stack.ss_size = sizeof handler_stack;
  sigaltstack(&stack, nullptr);
  struct sigaction action {};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND;
  sigaction(SIGSEGV, &action, nullptr);
}

// Counts processor time, so that a busy machine does not cause a time-out.
void limit_time(double seconds) {
  const long microseconds = static_cast<long>(seconds * 1e6);
  const itimerval limit{{0, 0}, {microseconds / 1000000, microseconds % 1000000}};
  setitimer(ITIMER_PROF, &limit, nullptr);
}

void HostCore::run() {
  void *stack = mmap(nullptr, kStackMappingBytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (stack == MAP_FAILED) stop("cannot map a stack for core %u", task_.core);
  stack_mapping_ = reinterpret_cast<uintptr_t>(stack);
  memset(static_cast<char *>(stack) + kStackMappingBytes - 2 * kStackBytes, kPoison,
         2 * kStackBytes);

  // A thread is the portable way onto a stack of our own.
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack, kStackMappingBytes);
  const auto start = [](void *) -> void * {
    this_core->call_operator();
    _exit(0);
  };
  pthread_t thread;
  if (pthread_create(&thread, &attributes, start, nullptr) == 0) pthread_join(thread, nullptr);
  stop("cannot start a thread for core %u", task_.core);
}

void HostCore::call_operator() {
  stack_top_ = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  // Sanitizers pad every frame, and explain faults better themselves.
  if (!sanitized()) {
    guard_stack();
    catch_faults();
  }
  await_turn();
  limit_time(task_.seconds);
  const Sbuf &sbuf = task_.sbuf;
  check_return(channel_, gp_run_operator(task_.op, &sbuf.site(), sbuf.tiles(), task_.core));
  pause(Pause::kReturned);
}

void HostCore::guard_stack() const {
  const size_t forbidden = stack_top_ - kStackBytes - kSimulatorStackBytes - stack_mapping_;
  const size_t page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  mprotect(reinterpret_cast<void *>(stack_mapping_), forbidden / page * page, PROT_NONE);
}

void HostCore::await_turn() const {
  char turn;
  if (read(task_.socket, &turn, 1) != 1) _exit(0);  // the call is over
}

void HostCore::pause(Pause reason) {
  if (write(task_.socket, &reason, 1) != 1) _exit(0);
  await_turn();
}

uint8_t *HostCore::find(uintptr_t address, uint32_t size) {
  const auto within = [&](uintptr_t first, uintptr_t end) {
    return first <= address && address < end && size <= end - address;
  };
  const bool own = within(stack_pointer_, stack_top_) ||
                   within(reinterpret_cast<uintptr_t>(__executable_start),
                          reinterpret_cast<uintptr_t>(_end));
  return own ? reinterpret_cast<uint8_t *>(address) : nullptr;
}

void HostCore::check_stack(const void *frame) {
  stack_pointer_ = reinterpret_cast<uintptr_t>(frame);
  if (!sanitized() && stack_top_ - stack_pointer_ > kStackBytes) stack_exceeded(stack_pointer_);
}

void HostCore::stack_exceeded(uintptr_t lowest) const {
  stop_for_stack(task_.core, static_cast<uint32_t>(stack_top_ - lowest));
}

void HostCore::explain_fault(uintptr_t address) const {
  if (stack_mapping_ <= address && address < stack_top_) stack_exceeded(address);
  if (address - gp_host_hbm_window < kHbmBytes) {
    const auto in_hbm = static_cast<uint32_t>(address - gp_host_hbm_window);
    task_.hbm.reach(task_.core, Access::kRead, in_hbm, 1);
    task_.hbm.reach(task_.core, Access::kWrite, in_hbm, 1);  // a read would not have faulted
  }
  if (address - gp_host_sbuf_window < kSbufBytes) {
    stop("core %u loads or stores outside the call's tiles, at %s", task_.core,
         task_.sbuf.describe(static_cast<uint32_t>(address - gp_host_sbuf_window)).chars);
  }
}

}  // namespace

void become_core(const CoreTask &task) {
  HostCore core(task);
  this_core = &core;
  forbid_other_pages(task.sbuf);
  core.run();
}

}  // namespace gpsimd::sim

namespace gpsimd::port {

using sim::this_core;

// Cores take turns, and the system calls between turns order their memory accesses.
void fence() {}

void start_copy(uint32_t, const Copy &copy) {
  this_core->check_stack(__builtin_frame_address(0));
  this_core->channel().start(copy);
}

void await_copies(int32_t unfinished) {
  this_core->check_stack(__builtin_frame_address(0));
  this_core->channel().finish_until(unfinished);
}

void await_cores(Collective collective) {
  this_core->pause(sim::pause_at(collective));
  this_core->pass_barrier();
}

}  // namespace gpsimd::port
