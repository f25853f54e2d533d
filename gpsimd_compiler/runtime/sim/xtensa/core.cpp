#include "core.hpp"

#include "../../src/words.hpp"

namespace gpsimd::sim {
namespace {

enum SpecialRegister : uint32_t { kSar = 3, kCcount = 234, kPrid = 235 };

// A return address keeps the caller's window rotation in its top two bits.
constexpr uint32_t kAddressMask = 0x3FFFFFFF;
constexpr uint32_t kCall8 = 2;

constexpr int32_t as_signed(uint32_t word) { return static_cast<int32_t>(word); }
constexpr int64_t widened(uint32_t word) { return as_signed(word); }
constexpr uint32_t as_word(int64_t value) { return static_cast<uint32_t>(value); }

constexpr uint32_t funnel_shift(uint32_t high, uint32_t low, uint32_t amount) {
  return static_cast<uint32_t>((uint64_t{high} << 32 | low) >> amount);
}

constexpr uint32_t extend_from(uint32_t word, uint32_t sign_bit) {
  return as_word(as_signed(word << (31 - sign_bit)) >> (31 - sign_bit));
}

constexpr uint32_t clamp_to(uint32_t word, uint32_t sign_bit) {
  const int32_t value = as_signed(word), greatest = (1 << sign_bit) - 1;
  return as_word(value > greatest ? greatest : value < ~greatest ? ~greatest : value);
}

}  // namespace

Core::Core(uint32_t id, const Image &image, Program &program, Memory &memory, Clock &clock)
    : id_(id),
      image_(image),
      program_(program),
      memory_(memory),
      clock_(clock),
      pc_(image.entry),
      call_increment_(kCall8) {
  registers_[1] = kStackTop;
  registers_[8] = kCall8 << 30;
  registers_[10] = image.op;
  registers_[11] = kSiteAddress;
  registers_[12] = kTilesAddress;
  registers_[13] = id;
}

// Inlined into its only caller, which is the simulator's hot loop.
inline __attribute__((always_inline)) uint32_t Core::execute(const Instruction &instruction) {
  uint32_t &d = window_[instruction.d];
  const uint32_t a = window_[instruction.a], b = window_[instruction.b];
  const uint32_t imm = instruction.imm, aux = instruction.aux;
  const uint32_t next = pc_ + instruction.length;
  const auto branch_if = [&](bool taken) {
    if (!taken) return fall_through(next);
    clock_.take_branch();
    return aux;
  };

  switch (instruction.op) {
    case Op::kUndecoded:
    case Op::kIllegal: stop_for_illegal();
    case Op::kNop: break;

    case Op::kAdd: d = (a << imm) + b; break;
    case Op::kSub: d = (a << imm) - b; break;
    case Op::kAddi: d = a + imm; break;
    case Op::kMovi: d = imm; break;
    case Op::kAnd: d = a & b; break;
    case Op::kOr: d = a | b; break;
    case Op::kXor: d = a ^ b; break;
    case Op::kNeg: d = 0 - a; break;
    case Op::kAbs: d = as_signed(a) < 0 ? 0 - a : a; break;

    case Op::kMull: d = a * b; break;
    case Op::kMuluh: d = multiply_high(a, b); break;
    case Op::kMulsh: d = as_word(widened(a) * widened(b) >> 32); break;
    case Op::kMul16u: d = (a & 0xFFFF) * (b & 0xFFFF); break;
    case Op::kMul16s: d = extend_from(a, 15) * extend_from(b, 15); break;
    case Op::kQuou: d = a / checked_divisor(b); break;
    case Op::kRemu: d = a % checked_divisor(b); break;
    // In 64 bits, INT32_MIN / -1 wraps as it does on a device.
    case Op::kQuos: d = as_word(widened(a) / widened(checked_divisor(b))); break;
    case Op::kRems: d = as_word(widened(a) % widened(checked_divisor(b))); break;

    case Op::kMin: d = as_signed(a) < as_signed(b) ? a : b; break;
    case Op::kMax: d = as_signed(a) < as_signed(b) ? b : a; break;
    case Op::kMinu: d = a < b ? a : b; break;
    case Op::kMaxu: d = a < b ? b : a; break;
    case Op::kSalt: d = as_signed(a) < as_signed(b); break;
    case Op::kSaltu: d = a < b; break;
    case Op::kMoveqz: d = b == 0 ? a : d; break;
    case Op::kMovnez: d = b != 0 ? a : d; break;
    case Op::kMovltz: d = as_signed(b) < 0 ? a : d; break;
    case Op::kMovgez: d = as_signed(b) >= 0 ? a : d; break;

    case Op::kNsa: d = leading_zeros(as_signed(a) < 0 ? ~a : a) - 1; break;
    case Op::kNsau: d = leading_zeros(a); break;
    case Op::kSext: d = extend_from(a, imm); break;
    case Op::kClamps: d = clamp_to(a, imm); break;
    case Op::kExtui: d = a >> imm & aux; break;
    case Op::kDepbits: d = (d & ~aux) | (a << imm & aux); break;

    case Op::kSlli: d = a << imm; break;
    case Op::kSrai: d = as_word(as_signed(a) >> imm); break;
    case Op::kSll: d = funnel_shift(a, 0, shift_amount_); break;
    case Op::kSrl: d = funnel_shift(0, a, shift_amount_); break;
    case Op::kSra: d = as_word(widened(a) >> shift_amount_); break;
    case Op::kSrc: d = funnel_shift(a, b, shift_amount_); break;
    case Op::kSsl: shift_amount_ = 32 - (a & 31); break;
    case Op::kSsr: shift_amount_ = a & 31; break;
    case Op::kSsai: shift_amount_ = imm; break;
    case Op::kSsa8l: shift_amount_ = (a & 3) * 8; break;
    case Op::kSsa8b: shift_amount_ = 32 - (a & 3) * 8; break;

    case Op::kL8ui: d = memory_.load<uint8_t>(a + imm); break;
    case Op::kL16ui: d = memory_.load<uint16_t>(a + imm); break;
    case Op::kL16si: d = as_word(memory_.load<int16_t>(a + imm)); break;
    case Op::kL32i: d = memory_.load<uint32_t>(a + imm); break;
    case Op::kL32r: d = program_.word(aux); break;
    case Op::kS8i: memory_.store(a + imm, static_cast<uint8_t>(b)); break;
    case Op::kS16i: memory_.store(a + imm, static_cast<uint16_t>(b)); break;
    case Op::kS32i: memory_.store(a + imm, b); break;

    case Op::kBeq: return branch_if(a == b);
    case Op::kBne: return branch_if(a != b);
    case Op::kBlt: return branch_if(as_signed(a) < as_signed(b));
    case Op::kBge: return branch_if(as_signed(a) >= as_signed(b));
    case Op::kBltu: return branch_if(a < b);
    case Op::kBgeu: return branch_if(a >= b);
    case Op::kBeqi: return branch_if(a == imm);
    case Op::kBnei: return branch_if(a != imm);
    case Op::kBlti: return branch_if(as_signed(a) < as_signed(imm));
    case Op::kBgei: return branch_if(as_signed(a) >= as_signed(imm));
    case Op::kBltui: return branch_if(a < imm);
    case Op::kBgeui: return branch_if(a >= imm);
    case Op::kBany: return branch_if((a & b) != 0);
    case Op::kBnone: return branch_if((a & b) == 0);
    case Op::kBall: return branch_if((a & b) == b);
    case Op::kBnall: return branch_if((a & b) != b);
    case Op::kBbc: return branch_if((a >> (b & 31) & 1) == 0);
    case Op::kBbs: return branch_if((a >> (b & 31) & 1) != 0);
    case Op::kBbci: return branch_if((a >> imm & 1) == 0);
    case Op::kBbsi: return branch_if((a >> imm & 1) != 0);
    case Op::kJ: return aux;
    case Op::kJx: return a;
    case Op::kLoop: return begin_loop(instruction, false);
    case Op::kLoopnez: return begin_loop(instruction, a == 0);
    case Op::kLoopgtz: return begin_loop(instruction, as_signed(a) <= 0);

    case Op::kCall: return call(instruction, aux);
    case Op::kCallx: return call(instruction, a);
    case Op::kEntry: enter(instruction); break;
    case Op::kRet: return window_[0];
    case Op::kRetw: return leave();
    case Op::kMovsp: d = checked_stack_pointer(a); break;

    case Op::kRsr: d = read_special(imm); break;
    case Op::kWsr:
      if (imm != kSar) stop_for_illegal();
      shift_amount_ = a & 63;
      break;
    case Op::kRer: d = memory_.read_register(a); break;
    case Op::kWer: write_external(a, b); break;
  }
  return fall_through(next);
}

bool Core::run(uint64_t allowance) {
  const uint64_t limit = instructions_ + allowance;
  for (paused_ = false; !paused_;) {
    if (instructions_ == limit) return false;
    const Instruction &instruction = program_.fetch(pc_);
    ++instructions_;
    clock_.issue(instruction, static_cast<uint32_t>(window_ - registers_));
    pc_ = execute(instruction);
  }
  return true;
}

Pause Core::take_turn(uint64_t allowance) {
  if (!run(allowance)) {
    stop("core %u timed out: it was still running at the limit on instructions\n"
         "fix: look for an endless loop",
         id_);
  }
  if (pause_ == Pause::kReturned) {
    locate_operator = nullptr;  // the operator's frames are gone
    check_return(memory_.channel(), registers_[10]);
  }
  return pause_;
}

// A zero-overhead loop repeats when its end is reached other than by a jump.
inline uint32_t Core::fall_through(uint32_t next) {
  if (next != loop_end_ || loop_count_ == 0) return next;
  --loop_count_;
  return loop_begin_;
}

uint32_t Core::begin_loop(const Instruction &instruction, bool skip) {
  loop_count_ = window_[instruction.a] - 1;
  loop_begin_ = pc_ + instruction.length;
  loop_end_ = instruction.aux;
  return skip ? loop_end_ : loop_begin_;
}

uint32_t Core::call(const Instruction &instruction, uint32_t target) {
  const uint32_t increment = instruction.imm;
  if (increment != 0) call_increment_ = increment;
  window_[4 * increment] = increment << 30 | (pc_ + instruction.length);
  if (target == image_.barrier || target == image_.scan) {
    collective_caller_ = window_;
    arrival_ = clock_.idle_at();
  }
  return target;
}

void Core::enter(const Instruction &instruction) {
  if (instruction.a > 3 || instruction.imm < 16) stop_for_illegal();
  const uint32_t stack_pointer = checked_stack_pointer(window_[instruction.a] - instruction.imm);
  if (window_ - registers_ + 4 * call_increment_ + 16 > kRegisters) {
    stop("core %u nests calls without using any stack", id_);
  }
  window_ += 4 * call_increment_;
  window_[instruction.d] = stack_pointer;
}

uint32_t Core::leave() {
  const uint32_t link = window_[0], rotation = 4 * (link >> 30);
  if (rotation == 0 || rotation > window_ - registers_) stop_for_illegal();
  window_ -= rotation;
  if (window_ == collective_caller_) {
    collective_caller_ = nullptr;
    clock_.resume_at(release_);
  }
  if (window_ == registers_) {
    paused_ = true;
    pause_ = Pause::kReturned;
  }
  return link & kAddressMask;
}

uint32_t Core::checked_stack_pointer(uint32_t address) const {
  if (kStackTop - address > kStackBytes) stop_for_stack(id_, kStackTop - address);
  return address;
}

uint32_t Core::checked_divisor(uint32_t divisor) const {
  if (divisor == 0) stop("core %u divides by zero, which is expected to hang a device", id_);
  return divisor;
}

uint32_t Core::read_special(uint32_t name) const {
  switch (name) {
    case kSar: return shift_amount_;
    case kCcount: return static_cast<uint32_t>(static_cast<uint64_t>(clock_.now()));
    case kPrid: return id_;
    default: stop_for_illegal();
  }
}

void Core::write_external(uint32_t name, uint32_t value) {
  if (name != xtensa::kSleepUntilCollective) return memory_.write_register(name, value);
  memory_.channel().enter_collective();
  paused_ = true;
  pause_ = pause_at(static_cast<Collective>(value));
}

void Core::stop_for_illegal() const {
  const uint32_t word = program_.word(pc_);
  stop("core %u reaches an instruction that is not known to work on a device (bytes %02x %02x %02x)"
       "\nfix: look for a trap, a missing return, or assembly outside the base instruction set",
       id_, word & 0xFF, word >> 8 & 0xFF, word >> 16 & 0xFF);
}

Trace Core::trace() const {
  Trace trace;
  const uint32_t *window = window_;
  for (uint32_t address = pc_; trace.add(address);) {
    const uint32_t link = window[0], rotation = 4 * (link >> 30);
    if (rotation == 0 || rotation >= window - registers_) break;
    address = (link & kAddressMask) - 1;  // within the call instruction
    window -= rotation;
  }
  return trace;
}

}  // namespace gpsimd::sim
