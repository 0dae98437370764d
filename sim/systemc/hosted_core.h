#pragma once

#include <atomic>
#include <exception>
#include <utility>
#include <vector>

#include "sim/systemc/npu_core.h"

namespace npusim::sim {

// A Device, which has the kernel to itself, and whose memory never waits.
struct NpuHost {
  const std::vector<DeviceObserver*>& observers;
  const std::atomic<bool>& interrupted;
};

// The core behind a Device. It needs no thread, and runs ahead of the kernel as far as the host asks.
class HostedCore final : public NpuCore {
 public:
  SC_HAS_PROCESS(HostedCore);
  // No caller sees the kernel's time, so a cycle is one tick, which keeps it from overflowing.
  HostedCore(const sc_core::sc_module_name& name, Npu& npu, const NpuConfig& config,
             const System& system, const NpuOptions& options, const NpuHost& host)
      : NpuCore(name, npu, config, system, options, sc_core::sc_time::from_value(1),
                host.observers) {
    pipeline().control().interrupted = &host.interrupted;
    SC_METHOD(run);
  }

  // An exception that ended the stream.
  std::exception_ptr take_exception() { return std::exchange(exception_, nullptr); }

  // The units do nothing after this time of the kernel.
  void set_end(const std::optional<sc_core::sc_time>& end) { end_ = end; }

 private:
  void run() {
    const std::optional<sc_core::sc_time> delay = advance();
    delay ? next_trigger(*delay, kicked()) : next_trigger(kicked());
  }

  Cycle horizon() const override { return end_ ? cycle_at(*end_) : kNever; }
  bool pauses_at_irq() const override { return true; }
  // An exception that left the process would ruin its kernel, so the Device throws it later.
  void on_exception(const std::exception& /*error*/) override {
    exception_ = std::current_exception();
  }

  std::optional<sc_core::sc_time> end_;
  std::exception_ptr exception_;
};

}  // namespace npusim::sim
