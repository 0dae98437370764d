// How the units ask for memory traffic, whichever bus carries it.
#pragma once

#include <npusim/sim/system.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <systemc>

#include "sim/units/axi_port.h"
#include "sim/units/probes.h"
#include "sim/units/tasks.h"
#include "sim/units/traffic.h"

namespace npusim::sim {

// The way to one region's memory: the port that REGIONCFG or QCONFIG selects, and its limits.
struct Route {
  int port = 0;
  int index = 0;  // routes of one index share their count of outstanding transactions
  BusShape shape;
  int max_reads = 1;
  int max_writes = 1;
  // Taken off addresses before they are cut into bursts. The formula counts as if each region began
  // on a page, so that a model takes the same cycles wherever a linker has put it.
  std::uint64_t skew = 0;
};

struct Request {
  Unit client = Unit::Sequencer;  // woken whenever more is known of the transfer
  AxiChannel channel = AxiChannel::Stream;
  const char* what = "";  // for a fault: "IFM"
  int region = -1;        // -1 for the command stream
  std::span<const Runs> runs;
  const Issued* owner = nullptr;  // whose traffic it is; null for the command stream
  Operands* operands = nullptr;   // that take or give the data; null if it is not needed
  Cycle spread = 0;               // the time over which a write's data comes into being
  int buffer_bytes = 0;           // the most that the client can have on its way; 0 is unlimited

  bool write() const { return channel == AxiChannel::Ofm || channel == AxiChannel::DmaWrite; }
};

// The progress of a request. The formula knows all of its times in advance. A real memory does
// not, and then each is kNever until it has come. It must stay in place until it is done.
struct Transfer : TransferTimes {
  std::uint64_t bytes = 0;
  bool foreseen = true;
  Cycle write_latency = 0;  // by which a write's bytes leave before their response

  // If it is not foreseen:
  std::uint64_t passed = 0;  // bytes that have arrived, or for a write have left
  Cycle passed_at = 0;
  std::uint64_t awaited = 0;    // the client is woken when `passed` reaches this
  std::uint64_t available = 0;  // of a write's bytes; see MemoryPort::supply()

  // When the first `count` bytes have passed. The formula's come at an even pace.
  Cycle when(std::uint64_t count) {
    if (foreseen) {
      const std::uint64_t left = bytes - count;
      const Cycle time = count == 0 ? first : done - (done - first) * left / bytes;
      return time - std::min(time, write_latency);
    }
    awaited = std::max<std::uint64_t>(count, 1);
    return passed >= awaited ? passed_at : kNever;
  }
};

// An error response. The port has already named the command whose traffic it was.
class PortFault final : public DeviceFault {
 public:
  using DeviceFault::DeviceFault;
};

// The ports to one kind of memory.
class MemoryPort : public sc_core::sc_module, public Probed {
 public:
  // Whether real bursts carry the data, so that no time is known before it has come.
  virtual bool sends_bursts() const = 0;
  // For a new stream.
  virtual void start(const PortTiming& timing, const StreamSetup& setup) = 0;
  // The stream has ended, and its transfers are not to be touched again.
  virtual void abandon() {}

  // The request is not empty.
  virtual void submit(Cycle now, const Route& route, const Request& request,
                      Transfer& transfer) = 0;
  // Says that a write's `available` bytes have changed. They start as all of them.
  virtual void supply() {}
  // Of an idle port, to the unit and back. For a real memory, the least that has been seen.
  virtual Cycle read_latency() const = 0;
  virtual Cycle write_latency() const = 0;

 protected:
  explicit MemoryPort(const sc_core::sc_module_name& name) : sc_module(name) {}
};

// The channel between the units and the two kinds of port, which picks a request's route.
class BusSwitch final : public sc_core::sc_prim_channel, public sc_core::sc_interface {
 public:
  BusSwitch(const char* name, MemoryPort& sram, MemoryPort& external)
      : sc_prim_channel(name), ports_{&sram, &external}, sends_bursts_(sram.sends_bursts()) {}

  // Region -1 is the command stream.
  Route& route(int region) { return routes_[region + 1]; }
  MemoryPort& port(int region) { return *ports_[route(region).port]; }
  bool sends_bursts() const { return sends_bursts_; }

  void submit(Cycle now, const Request& request, Transfer& transfer) {
    transfer = {{now, now, now}, bytes_of(request.runs)};
    if (transfer.bytes != 0) {
      port(request.region).submit(now, route(request.region), request, transfer);
    }
  }

 private:
  std::array<MemoryPort*, 2> ports_;
  bool sends_bursts_;
  std::array<Route, kRegionCount + 1> routes_;
};

using BusPort = sc_core::sc_port<BusSwitch>;

}  // namespace npusim::sim
