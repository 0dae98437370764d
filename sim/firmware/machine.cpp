#include "sim/firmware/machine.h"

#include <fmt/format.h>
#include <npusim/model/registers.h>
#include <npusim/sim/timed_device.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>
#include <utility>

#include "model/base/integers.h"
#include "model/core/family.h"
#include "sim/firmware/cpu_state.h"
#include "sim/firmware/peripherals.h"

namespace npusim::sim::firmware {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// How often the CPU stops while the NPU is idle: about 10 ms of the host's time.
constexpr std::uint64_t kHeartbeatCycles = 1 << 22;
constexpr char kEndOfTransmission = 4;
// CMSDK's UART. It is always ready to send, and never receives.
constexpr std::uint32_t kUartData = 0x00;
constexpr std::uint32_t kUartState = 0x04;
constexpr std::uint32_t kUartInterrupts = 0x0C;

// QEMU exits with 0 when it is told to end, but says this.
constexpr std::string_view kSignalled = "terminating on signal";

static_assert(kCpuHertz == 32'000'000, "four cycles take 125 ns");
std::uint64_t cycles_at(std::int64_t nanoseconds) {
  return static_cast<std::uint64_t>(nanoseconds) / 125 * 4 +
         static_cast<std::uint64_t>(nanoseconds) % 125 * 4 / 125;
}
std::int64_t nanoseconds_at(std::uint64_t cycles) {
  return static_cast<std::int64_t>(cycles / 4 * 125 + ceil_div(cycles % 4 * 125, 4U));
}

std::uint32_t npu_window_bytes(const Device& device) {
  return registers_of(device.config()).layout().block_bytes;
}

ShimSetup shim_setup(const BoardMemory& memory, const Device& device,
                     const MachineOptions& options) {
  constexpr std::uint32_t kFirstPeripheral = 0x4000'0000;
  constexpr int kHardFault = 3;
  const Board& board = memory.board();
  ShimSetup setup = {.memory_bytes = memory.file_bytes(),
                     .memory_file = memory.file(),
                     .vector_table = options.vector_table,
                     .irq = static_cast<std::uint32_t>(board.npu_irq),
                     .may_watch_memory = options.on_access ? 1U : 0U};
  for (int i = 0; i < kShimFaultHandlers; ++i) {
    setup.fault_handlers[i] = memory.word(options.vector_table + 4 * (kHardFault + i)) & ~1U;
  }
  const auto add = [&](ShimRegionKind kind, std::uint32_t address, std::uint32_t bytes,
                       std::uint32_t source) {
    setup.regions[setup.region_count++] = {kind, address, bytes, source};
    if (kind == kShimHole || address >= kDdrAddress) return;
    setup.regions[setup.region_count++] = {kind, address + kSecureAlias, bytes, source};
  };
  // QEMU's own memories must not answer where this board has none.
  add(kShimHole, 0, kFirstPeripheral, 0);
  for (const Ram& ram : board.memories) {
    add(kShimRam, ram.address, ram.bytes, memory.file_offset(ram));
  }
  for (const Board::Mirror& mirror : board.mirrors) {
    add(kShimMirror, mirror.address, kWindowBytes, mirror.qemu_address);
  }
  add(kShimDevice, board.npu, npu_window_bytes(device), 0);
  add(kShimDevice, board.uart0, kUartCount * kWindowBytes, 0);
  if (board.adapters) add(kShimDevice, *board.adapters, kWindowBytes, 0);
  if (board.display) add(kShimDevice, *board.display, kWindowBytes, 0);
  add(kShimDevice, CpuCounters::kDwtAddress, kWindowBytes, 0);
  add(kShimDevice, CpuCounters::kPmuAddress, kWindowBytes, 0);
  return setup;
}

class BoardRun {
 public:
  BoardRun(const BoardMemory& memory, const Image& image, Device& device,
           const MachineOptions& options)
      : memory_(memory),
        board_(memory.board()),
        image_(image),
        device_(device),
        options_(options),
        npu_(device, options.npu_cycle_limit),
        adapters_(board_, options.system),
        qemu_(shim_setup(memory, device, options), options.cpu) {
    constexpr std::uint32_t kDisplayVersion = 0x1CDC'0000;  // which Arm's firmware looks for
    display_.write(0, kDisplayVersion);
    ending_.system = options.system;
  }

  Ending run() {
    schedule_tick();
    resume(0, 0);
    while (!ended_) {
      const std::optional<ShimEvent> event = qemu_.next_event();
      pass_on_output(event.has_value());
      look_at_host_clock(event.has_value());
      if (event) handle(*event);
      if (qemu_.ended()) end_with_qemu();
    }
    npu_.catch_up(now_);
    ending_.cpu_cycles = now_;
    ending_.npu_running = npu_.running();
    return ending_;
  }

 private:
  enum class Window { Npu, Adapters, Uart, Display, Counters };

  void handle(const ShimEvent& event) {
    if (event.kind == kShimFaultHandler) {
      enter_fault_handler(event.value);
      return resume(0, 0);
    }
    if (event.kind == kShimLoad || event.kind == kShimStore) {
      wants_accesses_ =
          options_.on_access({{event.address, std::uint64_t{event.address} + event.bytes},
                              event.kind == kShimStore,
                              event.value});
      return resume(0, 0);
    }
    now_ = std::max(now_, cycles_at(event.nanoseconds));
    if (event.kind == kShimTick) {
      tick();
      return resume(0, 0);
    }
    quiet_ticks_ = 0;
    // An access of one or two bytes takes its part of a word, and a write clears the rest.
    const int shift = static_cast<int>(8 * (event.address % 4));
    const auto address = static_cast<std::uint32_t>(non_secure(event.address)) & ~3U;
    if (event.kind == kShimWrite) {
      write(address, event.value << shift);
      return resume(0, 0);
    }
    const auto [window, offset] = window_at(address);
    const bool holds = window == Window::Npu ? offset == reg::STATUS : window != Window::Counters;
    resume(read(window, offset) >> shift, holds ? std::uint32_t{kShimValueHolds} : 0U);
  }

  void resume(std::uint32_t value, std::uint32_t flags) {
    if (ended_) return;
    if (device_.irq()) flags |= kShimIrq;
    if (npu_.running()) flags |= kShimSleepAtWfe;
    if (npu_.running() && options_.on_access && wants_accesses_) flags |= kShimWatchMemory;
    if (watches_faults_) flags |= kShimWatchFaults;
    qemu_.reply({nanoseconds_at(next_tick_), kShimResume, value, flags, 0});
  }

  std::pair<Window, std::uint32_t> window_at(std::uint32_t address) const {
    if (address - board_.npu < npu_window_bytes(device_)) {
      return {Window::Npu, address - board_.npu};
    }
    if (address - board_.uart0 < kUartCount * kWindowBytes) {
      return {Window::Uart, address - board_.uart0};
    }
    const std::uint32_t offset = address % kWindowBytes;
    if (address - offset == board_.adapters) return {Window::Adapters, offset};
    if (address - offset == board_.display) return {Window::Display, offset};
    return {Window::Counters, address};
  }

  std::uint32_t read(Window window, std::uint32_t offset) {
    switch (window) {
      case Window::Npu:
        npu_.catch_up(now_);
        return device_.read32(offset);
      case Window::Adapters:
        return adapters_.read(offset);
      case Window::Uart:
        return uarts_[offset / kWindowBytes].read(offset % kWindowBytes);
      case Window::Display:
        return display_.read(offset);
      case Window::Counters:
        break;
    }
    return counters_.read(offset, now_);
  }

  void write(std::uint32_t address, std::uint32_t value) {
    const auto [window, offset] = window_at(address);
    switch (window) {
      case Window::Npu:
        return write_npu(offset, value);
      case Window::Adapters:
        return adapters_.write(offset, value);
      case Window::Uart:
        return write_uart(static_cast<int>(offset / kWindowBytes), offset % kWindowBytes, value);
      case Window::Display:
        return display_.write(offset, value);
      case Window::Counters:
        return counters_.write(offset, value, now_);
    }
  }

  void write_npu(std::uint32_t offset, std::uint32_t value) {
    npu_.catch_up(now_);
    const bool starts = offset == reg::CMD && (value & reg::cmd::kRun) != 0 && !npu_.running();
    if (starts && device_.profile() != nullptr) {
      ending_.system = adapters_.system(ending_.notes);
      set_system(device_, ending_.system);
    }
    npu_.write(offset, value);
    if (!starts) return;
    wants_accesses_ = true;
    schedule_tick();
  }

  void write_uart(int uart, std::uint32_t offset, std::uint32_t value) {
    if (offset == kUartState || offset == kUartInterrupts) return;
    if (offset != kUartData) return uarts_[uart].write(offset, value);
    const auto letter = static_cast<char>(value);
    if (uart == 0 && letter == kEndOfTransmission && options_.stop_at_eot) return stop();
    print(uart, {&letter, 1});
    if (uart != 0 || options_.stop_text.empty()) return;
    last_letters_ += letter;
    if (last_letters_.size() > options_.stop_text.size()) last_letters_.erase(0, 1);
    if (last_letters_ == options_.stop_text) stop();
  }

  void print(int source, std::string_view text) {
    last_sign_of_life_ = now_;
    if (options_.on_output) options_.on_output(source, text);
  }

  // QEMU's last words share a pipe with semihosting's text. If an event follows, they were not;
  // but the CPU may run on for a moment after a signal.
  void pass_on_output(bool qemu_goes_on) {
    last_words_ += qemu_.take_output();
    std::size_t kept =
        qemu_goes_on ? std::string::npos
                     : std::min(last_words_.find("qemu: "), last_words_.find("qemu-system-arm: "));
    if (const std::size_t at = last_words_.find(kSignalled); at != std::string::npos) {
      kept = last_words_.rfind('\n', at) + 1;
    }
    if (last_words_.empty() || kept == 0) return;
    print(kSemihostingConsole, std::string_view(last_words_).substr(0, kept));
    last_words_.erase(0, kept);
  }

  void schedule_tick() {
    next_tick_ = npu_.running() ? npu_.next_tick() : now_ + kHeartbeatCycles;
    if (options_.cpu_cycle_limit != 0) next_tick_ = std::min(next_tick_, options_.cpu_cycle_limit);
  }

  void tick() {
    npu_.catch_up(now_);
    schedule_tick();
    if (!watches_faults_ && now_ - last_sign_of_life_ >= kHeartbeatCycles) {
      if (still_in_fault()) return end(Ending::Kind::CpuFault, *fault_);
      watches_faults_ = true;
    }
    if (out_of_time_ || (options_.cpu_cycle_limit != 0 && now_ >= options_.cpu_cycle_limit)) {
      return time_out();
    }
    // Sleep takes no time, so firmware that sleeps for ever would keep the host busy with ticks.
    constexpr int kManyTicks = 1000;
    if (!npu_.running() && ++quiet_ticks_ > kManyTicks) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  void look_at_host_clock(bool has_event) {
    constexpr Seconds kPollPeriod(0.1);
    constexpr Seconds kPatience(5);
    const Clock::time_point time = Clock::now();
    if (options_.on_poll && time - last_poll_ >= kPollPeriod) {
      last_poll_ = time;
      options_.on_poll();
    }
    const Seconds overdue = time - start_ - Seconds(options_.timeout_seconds);
    if (options_.timeout_seconds == 0 || overdue < Seconds(0)) return;
    // The CPU's registers are exact only at a tick.
    out_of_time_ = true;
    next_tick_ = std::min(next_tick_, now_ + 1);
    if (!has_event && overdue > kPatience) {
      end(Ending::Kind::TimedOut, "the CPU does not answer, and may be in a semihosting call");
    }
  }

  CpuState cpu() { return CpuState::parse(qemu_.register_dump()); }

  // The handler may print, exit or mend the fault, so it gets time. It may serve other exceptions
  // too, and may loop over its first instruction, so it is not watched again until a tick.
  void enter_fault_handler(std::uint32_t last_block) {
    watches_faults_ = false;
    last_sign_of_life_ = now_;
    const CpuState state = cpu();
    if (state.handles_fault()) fault_ = describe_fault(state, last_block, qemu_, memory_, image_);
  }

  bool still_in_fault() {
    if (!fault_ || cpu().handles_fault()) return fault_.has_value();
    note_handled_fault();
    return false;
  }

  void note_handled_fault() {
    constexpr std::size_t kMaxNotes = 20;
    if (ending_.notes.size() < kMaxNotes) ending_.notes.insert(*fault_ + "; the firmware went on");
    fault_.reset();
  }

  void end(Ending::Kind kind, std::string cause = {}) {
    ended_ = true;
    ending_.kind = kind;
    ending_.cause = std::move(cause);
  }

  void stop() {
    still_in_fault() ? end(Ending::Kind::CpuFault, *fault_) : end(Ending::Kind::Stopped);
  }

  void time_out() {
    if (still_in_fault()) return end(Ending::Kind::CpuFault, *fault_);
    ending_.npu_irq_enabled = is_irq_enabled(qemu_, board_.npu_irq);
    end(Ending::Kind::TimedOut, "the CPU is " + describe_activity(cpu(), memory_, image_));
  }

  void end_with_qemu() {
    const std::optional<int> code = qemu_.exit_code();
    if (last_words_.find("Lockup") != std::string::npos) {
      const std::string lockup =
          fmt::format("the CPU locked up at {}, with a fault that no handler could take",
                      image_.place(CpuState::parse(last_words_).pc));
      return end(Ending::Kind::CpuFault, fault_ ? lockup + ", after " + *fault_ : lockup);
    }
    if (!code || !options_.cpu.semihosting || last_words_.find(kSignalled) != std::string::npos) {
      throw Error(fmt::format(
          "QEMU ended before the firmware did: {}",
          last_words_.empty() ? "it was killed" : last_words_.substr(0, last_words_.find('\n'))));
    }
    pass_on_output(true);
    ending_.exit_code = code;
    if (fault_ && *code != 0) return end(Ending::Kind::CpuFault, *fault_);
    if (fault_) note_handled_fault();
    end(Ending::Kind::Exited);
  }

  const BoardMemory& memory_;
  const Board& board_;
  const Image& image_;
  Device& device_;
  const MachineOptions& options_;
  NpuClock npu_;
  TimingAdapters adapters_;
  CpuCounters counters_;
  std::array<PlainRegisters, kUartCount> uarts_;
  PlainRegisters display_;
  Qemu qemu_;

  std::uint64_t now_ = 0;  // in cycles, at the last event
  std::uint64_t next_tick_ = 0;
  int quiet_ticks_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_poll_ = start_;
  bool out_of_time_ = false;

  bool wants_accesses_ = false;
  bool watches_faults_ = true;
  std::optional<std::string> fault_;  // whose handler the CPU has not been seen to leave
  std::uint64_t last_sign_of_life_ = 0;
  std::string last_letters_;  // of UART 0
  std::string last_words_;    // of QEMU

  bool ended_ = false;
  Ending ending_;
};

}  // namespace

Ending run_machine(const BoardMemory& memory, const Image& image, Device& device,
                   const MachineOptions& options) {
  return BoardRun(memory, image, device, options).run();
}

}  // namespace npusim::sim::firmware
