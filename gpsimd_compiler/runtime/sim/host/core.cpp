#include "core.hpp"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "../printing.hpp"
#include "../rounds.hpp"
#include "frames.hpp"
#include "hooks.hpp"
#include "margins.hpp"

uintptr_t gp_host_sbuf_window, gp_host_hbm_window;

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
        channel_(task.core, task.sharing, task.hbm, gp_host_hbm_window, *this) {}

  [[noreturn]] void run();
  uint8_t *find(uintptr_t address, uint32_t size) override;

  // For the port layer and the hooks, which pass their frame address: where the operator's stack ends.
  void check_stack(const void *frame);
  Channel &channel() { return channel_; }
  const Sbuf &sbuf() const { return task_.sharing.sbuf(); }
  Lock &lock() { return task_.sharing.lock(); }
  void pause(Pause reason);
  void pass_barrier() { task_.sharing.pass_barrier(); }

  void check_access(Access access, uintptr_t address, uint32_t size);
  Trace trace() const;
  [[noreturn]] void stop_for_fault(int signal, uintptr_t address, const void *context);

 private:
  void await_turn() const;
  void guard_stack();
  void call_operator();
  [[noreturn]] void stack_exceeded(uintptr_t lowest) const;

  const CoreTask &task_;
  Channel channel_;
  uintptr_t stack_mapping_ = 0;
  uintptr_t stack_bottom_ = 0;  // below it, the mapping is a guard
  uintptr_t stack_top_ = 0;
  uintptr_t stack_pointer_ = 0;
  const void *fault_context_ = nullptr;
};

HostCore *this_core;

void on_fault(int signal, siginfo_t *info, void *context) {
  this_core->stop_for_fault(signal, reinterpret_cast<uintptr_t>(info->si_addr), context);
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
  constexpr int kFaults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF};
  for (int signal : kFaults) sigaction(signal, &action, nullptr);
}

// Counts processor time, so that a busy machine does not cause a time-out.
void limit_time(double seconds) {
  const long microseconds = static_cast<long>(seconds * 1e6);
  const itimerval limit{{0, 0}, {microseconds / 1000000, microseconds % 1000000}};
  setitimer(ITIMER_PROF, &limit, nullptr);
}

// `how` is SIG_BLOCK or SIG_UNBLOCK. Only the operator's thread can say where the time ran out.
void mask_time_limit(int how) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPROF);
  pthread_sigmask(how, &signals, nullptr);
}

void HostCore::run() {
  mask_time_limit(SIG_BLOCK);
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
  mask_time_limit(SIG_UNBLOCK);
  limit_time(task_.seconds);
  const Sbuf &sbuf = task_.sharing.sbuf();
  locate_operator = [] { return this_core->trace(); };
  check_return(channel_, gp_run_operator(task_.op, &sbuf.site(), sbuf.tiles(), task_.core));
  pause(Pause::kReturned);
}

void HostCore::guard_stack() {
  const size_t forbidden = stack_top_ - kStackBytes - kSimulatorStackBytes - stack_mapping_;
  const size_t page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  stack_bottom_ = stack_mapping_ + forbidden / page * page;
  mprotect(reinterpret_cast<void *>(stack_mapping_), stack_bottom_ - stack_mapping_, PROT_NONE);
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
  if (stack_top_ - stack_pointer_ > kStackBytes && !sanitized()) stack_exceeded(stack_pointer_);
}

void HostCore::stack_exceeded(uintptr_t lowest) const {
  stop_for_stack(task_.core, static_cast<uint32_t>(stack_top_ - lowest));
}

void HostCore::check_access(Access access, uintptr_t address, uint32_t size) {
  if (address - gp_host_sbuf_window < kSbufBytes) {
    channel_.reach_sbuf(access, address, size);
  } else if (address - gp_host_hbm_window < kHbmBytes) {
    task_.hbm.reach(task_.core, access, static_cast<uint32_t>(address - gp_host_hbm_window), size);
  } else {
    channel_.check_untouched(access, address, size);
  }
}

Trace HostCore::trace() const {
  if (fault_context_ != nullptr) return trace_signal(fault_context_, stack_bottom_, stack_top_);
  return trace_from(__builtin_frame_address(0), stack_top_);
}

void HostCore::stop_for_fault(int signal, uintptr_t address, const void *context) {
  fault_context_ = context;
  if (signal == SIGPROF) stop_for_time(task_.core, task_.seconds);
  if (stack_mapping_ <= address && address < stack_bottom_) stack_exceeded(address);
  // Only code without hooks gets as far as faulting in these two.
  if (address - gp_host_hbm_window < kHbmBytes) {
    check_access(Access::kRead, address, 1);
    check_access(Access::kWrite, address, 1);  // a read would not have faulted
  }
  if (address - gp_host_sbuf_window < kSbufBytes) {
    stop("core %u loads or stores outside the call's tiles, at %s", task_.core,
         task_.sharing.sbuf().describe(static_cast<uint32_t>(address - gp_host_sbuf_window)).chars);
  }
  stop("core %u crashed: %s\nfix: look for %s", task_.core, strsignal(signal),
       signal == SIGFPE ? "a division by zero" : "a wild pointer, or an overrun of a local array");
}

}  // namespace

void stop_for_time(uint32_t core, double seconds) {
  stop("core %u timed out after %g s\nfix: look for an endless loop", core, seconds);
}

void become_core(const CoreTask &task) {
  HostCore core(task);
  this_core = &core;
  forbid_other_pages(task.sharing.sbuf());
  core.run();
}

void on_access(Access access, const void *address, size_t size) {
  if (this_core == nullptr || size == 0) return;
  this_core->check_stack(__builtin_frame_address(0));
  this_core->check_access(access, reinterpret_cast<uintptr_t>(address),
                          size < UINT32_MAX ? static_cast<uint32_t>(size) : UINT32_MAX);
}

void on_function_entry() {
  if (this_core != nullptr) this_core->check_stack(__builtin_frame_address(0));
}

}  // namespace gpsimd::sim

namespace gpsimd::port {

using sim::this_core;

// Cores take turns, and the system calls between turns order their memory accesses.
void fence() {}

// Inlined into a barrier, these two would have a frame that starts above its buffer.
__attribute__((noinline)) void start_copy(uint32_t, const Copy &copy) {
  this_core->check_stack(__builtin_frame_address(0));
  this_core->channel().start(copy);
}

__attribute__((noinline)) void await_copies(int32_t unfinished) {
  this_core->check_stack(__builtin_frame_address(0));
  this_core->channel().finish_until(unfinished);
}

void await_cores(Collective collective) {
  const uint32_t core = this_core->channel().core();
  // The runtime's own loads and stores have no hooks.
  this_core->sbuf().check_scratch_cleared(core);
  // Settled here if possible, since a pause costs two switches of process.
  if (collective == Collective::kUnlock) return this_core->lock().release(core);
  if (collective == Collective::kLock && this_core->lock().try_take(core)) return;

  this_core->channel().enter_collective();
  this_core->pause(sim::pause_at(collective));
  if (sim::is_barrier(sim::pause_at(collective))) this_core->pass_barrier();
}

uint32_t copy_status() { return this_core->channel().unfinished() != 0; }

void show(char character) { sim::show_character(this_core->channel().core(), character); }

}  // namespace gpsimd::port

uint32_t gp_core_id() { return gpsimd::sim::this_core->channel().core(); }

uint32_t gp_cycles() {
  static uint32_t readings;
  return ++readings;
}
