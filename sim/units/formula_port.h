#pragma once

#include <algorithm>

#include "sim/units/axi_port.h"
#include "sim/units/memory_port.h"
#include "sim/units/unit_module.h"

namespace npusim::sim {

// The default bus: times come from AxiPort's closed form, and data through the back door.
class FormulaPort final : public MemoryPort {
 public:
  FormulaPort(const sc_core::sc_module_name& name, int index, const UnitSetting& setting)
      : MemoryPort(name), index_(index), setting_(setting) {}

  bool sends_bursts() const override { return false; }
  void start(const PortTiming& timing, const StreamSetup& /*setup*/) override {
    port_ = AxiPort(timing, setting_.parameters, setting_.parameters.ports[index_]);
    done_ = {};
  }

  void submit(Cycle now, const Route& route, const Request& request, Transfer& transfer) override {
    const Traffic traffic = traffic_of(route.shape, without_skew(request.runs, route.skew));
    const bool write = request.write();
    setting_.profiler.count(index_, request.channel, write, traffic,
                            request.owner != nullptr ? &request.owner->record : nullptr);
    TransferTimes& times = transfer;
    if (write) {
      times = port_.write(now, traffic, route.max_writes);
      transfer.write_latency = port_.write_latency();
    } else {
      times = port_.read(now, traffic, route.max_reads,
                         static_cast<std::uint64_t>(request.buffer_bytes / route.shape.beat_bytes));
    }
    done_[write ? 1 : 0] = times.done;
    addresses_[write ? 1 : 0] = request.runs[0].address;
  }

  Cycle read_latency() const override { return port_.read_latency(); }
  Cycle write_latency() const override { return port_.write_latency(); }

  void probe(Cycle now, Probes& probes) const override {
    for (const Cycle done : done_) probes.changes_at(done);
    const PortTraffic& total = setting_.profiler.profile().ports[index_];
    probes.add("reading", 1, now < done_[0] ? 1 : 0);
    probes.add("writing", 1, now < done_[1] ? 1 : 0);
    probes.add("read_address", 40, addresses_[0]);
    probes.add("write_address", 40, addresses_[1]);
    probes.add("read_beats", 32, total.read_beats);
    probes.add("write_beats", 32, total.write_beats);
  }

 private:
  std::span<const Runs> without_skew(std::span<const Runs> list, std::uint64_t skew) {
    if (skew == 0) return list;
    moved_.assign(list.begin(), list.end());
    for (Runs& runs : moved_) runs.address -= skew;
    return moved_;
  }

  int index_;
  UnitSetting setting_;
  AxiPort port_;
  RunList moved_;
  // Of the last read and the last write.
  std::array<Cycle, 2> done_ = {};
  std::array<std::uint64_t, 2> addresses_ = {};
};

}  // namespace npusim::sim
