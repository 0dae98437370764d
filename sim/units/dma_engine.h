#pragma once

#include "sim/units/channels.h"
#include "sim/units/data_mover.h"
#include "sim/units/memory_port.h"

namespace npusim::sim {

// Copies memory to memory or to the chip beside the kernel operations. It asks for one piece after
// the other, so that other readers get their turn on the port in between.
class DmaEngine final : public UnitModule {
 public:
  QueueIn<DmaTask*> tasks{"tasks"};
  CountOut dmas_retired{"dmas_retired"};
  BusPort bus{"bus"};

  DmaEngine(const sc_core::sc_module_name& name, const UnitSetting& setting, DataMover& data)
      : UnitModule(name, Unit::Dma, setting), data_(data) {}

  void reset() override;
  void step(Cycle now) override;
  void probe(Cycle now, Probes& probes) const override;

 private:
  struct Piece {
    DmaTask* task = nullptr;
    std::uint64_t first = 0;
    std::uint64_t bytes = 0;
    Transfer read;
    Transfer write;
    Cycle write_start = kNever;
    std::uint64_t forwarded = 0;  // of the bytes that bursts have brought
  };

  void request_reads(Cycle now);
  void request_writes(Cycle now);
  void forward(Piece& piece);
  Cycle written(const Piece& piece);
  void land_writes(Cycle now);

  struct State {
    std::uint64_t position = 0;  // in the first task of the queue
    std::uint64_t copied = 0;    // of the oldest task, through the back door
    Cycle last_end = 0;          // of a piece
  };

  DataMover& data_;
  std::uint64_t piece_bytes_ = 0;
  BoundedQueue<Piece> pieces_;
  RunList runs_;
  State state_;
};

}  // namespace npusim::sim
