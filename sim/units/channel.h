#pragma once

#include <npusim/model/profile.h>

#include <cstdint>

#include "sim/units/axi_port.h"

namespace npusim::sim {

// The way to one region's memory: the port that REGIONCFG or QCONFIG selects, under its AXI_LIMIT.
struct Channel {
  AxiPort* port = nullptr;
  int port_index = 0;
  BusShape shape;
  int max_reads = 1;
  int max_writes = 1;

  Transfer read(Cycle now, const Traffic& traffic) const {
    return port->read(now, traffic, max_reads);
  }
  Transfer read(Cycle now, const Traffic& traffic, OperationProfile& record) const {
    record.ports[port_index].read_beats += traffic.beats;
    return read(now, traffic);
  }
  Transfer write(Cycle now, const Traffic& traffic, OperationProfile& record) const {
    record.ports[port_index].write_beats += traffic.beats;
    return port->write(now, traffic, max_writes);
  }
};

}  // namespace npusim::sim
