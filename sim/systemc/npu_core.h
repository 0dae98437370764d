#pragma once

#include <npusim/sim/npu.h>

#include <atomic>
#include <exception>
#include <optional>
#include <utility>
#include <vector>

#include "model/registers/register_file.h"
#include "sim/pipeline/pipeline.h"
#include "sim/systemc/socket_bus.h"

namespace npusim::sim {

// A host that has the kernel to itself, and whose memory never waits. The NPU then needs no thread,
// runs ahead without bound, and holds still after an IRQ command until it is kicked.
struct NpuHost {
  const std::vector<DeviceObserver*>& observers;
  const std::atomic<bool>& interrupted;
};

// The inside of an Npu: the register file, and the process that lets the pipeline run.
class NpuCore final : public sc_core::sc_module, public tlm::tlm_fw_transport_if<> {
 public:
  SC_HAS_PROCESS(NpuCore);
  NpuCore(const sc_core::sc_module_name& name, Npu& npu, const NpuConfig& config,
          const System& system, const NpuOptions& options, const NpuHost* host);

  const RegisterFile& registers() const { return registers_; }
  const StreamSetup& setup() const { return setup_; }
  Pipeline& pipeline() { return pipeline_; }
  // Makes the process look for work in the next delta cycle.
  void kick();
  // An exception that ended the stream.
  std::exception_ptr take_exception() { return std::exchange(exception_, nullptr); }

  void b_transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) override;
  tlm::tlm_sync_enum nb_transport_fw(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                                     sc_core::sc_time& delay) override;
  unsigned transport_dbg(tlm::tlm_generic_payload& payload) override;
  bool get_direct_mem_ptr(tlm::tlm_generic_payload& /*payload*/, tlm::tlm_dmi& /*dmi*/) override {
    return false;
  }

 private:
  void run_as_thread();
  void run_as_method();
  void drive_irq();

  // Does what is due, and returns how long it is until more is.
  std::optional<sc_core::sc_time> advance();
  void take_requests();
  std::optional<StreamEvent> run_pipeline();
  void apply(const StreamEvent& event);
  sc_core::sc_time time_until(Cycle cycle) const;

  void write_register(std::uint32_t offset, std::uint32_t value);
  void update_pmu();
  void update_irq();

  sc_core::sc_out<bool>& irq_;
  bool hosted_;
  std::vector<DeviceObserver*> own_observers_;
  const std::vector<DeviceObserver*>& observers_;
  sc_core::sc_time period_;
  RegisterFile registers_;
  StreamSetup setup_;
  SocketBus bus_;
  Pipeline pipeline_;

  // Register writes only leave requests, since the pipeline may be inside a memory's wait().
  bool reset_requested_ = false;
  RegisterFile::Request start_request_ = RegisterFile::Request::None;
  bool streaming_ = false;
  bool held_ = false;
  sc_core::sc_time stream_start_;
  std::optional<StreamEvent> event_;  // that the kernel's time has yet to reach
  std::exception_ptr exception_;
  PmuCounts counted_;        // what the PMU has been told of this stream
  Cycle counted_until_ = 0;  // since the start of the simulation
  bool irq_level_ = false;
  sc_core::sc_event kick_;
  sc_core::sc_event irq_changed_;
};

}  // namespace npusim::sim
