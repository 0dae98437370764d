#pragma once

#include <npusim/sim/npu.h>

#include <exception>
#include <optional>
#include <utility>
#include <vector>

#include "model/core/register_file.h"
#include "sim/systemc/socket_bus.h"
#include "sim/units/pipeline.h"

namespace npusim::sim {

// The inside of an Npu: the register file, and the steps that keep the pipeline, the PMU and the
// IRQ line in time with the kernel. A derived class supplies the process that calls advance().
class NpuCore : public sc_core::sc_module, public tlm::tlm_fw_transport_if<> {
 public:
  const RegisterFile& registers() const { return registers_; }
  const StreamSetup& setup() const { return setup_; }
  Pipeline& pipeline() { return pipeline_; }
  // Makes the process look for work in the next delta cycle.
  void kick();
  // A stream runs, and does not hold still after an IRQ command.
  bool streaming() const { return state_ == State::Streaming; }

  void b_transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) override;
  tlm::tlm_sync_enum nb_transport_fw(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                                     sc_core::sc_time& delay) override;
  unsigned transport_dbg(tlm::tlm_generic_payload& payload) override;
  bool get_direct_mem_ptr(tlm::tlm_generic_payload& /*payload*/, tlm::tlm_dmi& /*dmi*/) override {
    return false;
  }

 protected:
  SC_HAS_PROCESS(NpuCore);
  // The observers must outlive it.
  NpuCore(const sc_core::sc_module_name& name, Npu& npu, const NpuConfig& config,
          const System& system, const NpuOptions& options, const sc_core::sc_time& period,
          const std::vector<DeviceObserver*>& observers);

  // Does what is due, and returns how long it is until more is. Without that, wait for kicked().
  std::optional<sc_core::sc_time> advance();
  const sc_core::sc_event& kicked() const { return kick_; }
  // Counted from the start of the stream.
  Cycle cycle_at(const sc_core::sc_time& time) const;

  // The last cycle that the units may reach before the kernel's time catches up.
  virtual Cycle horizon() const = 0;
  // Whether the stream holds still after an IRQ command, until it is kicked.
  virtual bool pauses_at_irq() const = 0;
  // Called while the exception that ends a stream is being handled. It may throw it on.
  virtual void on_exception(const std::exception& error) = 0;

 private:
  enum class State { Idle, Streaming, Paused };

  void drive_irq();
  void take_requests();
  std::optional<StreamEvent> run_pipeline();
  void apply(const StreamEvent& event);
  sc_core::sc_time time_until(Cycle cycle) const;

  void write_register(std::uint32_t offset, std::uint32_t value);
  void update_pmu();
  void update_irq();

  sc_core::sc_out<bool>& irq_;
  const std::vector<DeviceObserver*>& observers_;
  sc_core::sc_time period_;
  RegisterFile registers_;
  StreamSetup setup_;
  SocketBus bus_;
  Pipeline pipeline_;

  // Register writes only leave requests, since the pipeline may be inside a memory's wait().
  bool reset_requested_ = false;
  RegisterFile::Request start_request_ = RegisterFile::Request::None;
  State state_ = State::Idle;
  sc_core::sc_time stream_start_;
  std::optional<StreamEvent> event_;  // that the kernel's time has yet to reach
  PmuCounts counted_;                 // what the PMU has been told of this stream
  Cycle counted_until_ = 0;           // since the start of the simulation
  bool irq_level_ = false;
  sc_core::sc_event kick_;
  sc_core::sc_event irq_changed_;
};

}  // namespace npusim::sim
