#include "model/datapath/address_space.h"

#include <fmt/format.h>

namespace npusim {

DeviceFault bus_fault(const Access& access, const StreamSetup& setup, std::string_view reason) {
  const int port = access.region < 0 ? setup.stream_port() : setup.region_port(access.region);
  return DeviceFault({.kind = FaultKind::BusError,
                      .cause = fmt::format("bus error on AXI{} {} the {} at {:#x} to {:#x}: {}",
                                           port, access.write ? "writing" : "reading", access.what,
                                           access.range.begin, access.range.end, reason),
                      .axi_port = port,
                      .axi_channel = static_cast<int>(access.channel)});
}

std::uint8_t* MemoryAddressSpace::resolve(const Access& access) {
  const ByteRange& range = access.range;
  const std::uint64_t anchor = access.region < 0 ? range.begin : access.region_base;
  if (range.begin <= range.end) {
    const std::uint64_t first = std::min(anchor, range.begin);
    std::uint8_t* bytes = memory_.find({first, std::max(anchor, range.end)});
    if (bytes != nullptr) return bytes + (range.begin - first);
  }

  const Buffer* buffer = memory_.buffer_at(anchor);
  if (buffer == nullptr) {
    if (access.region < 0) throw bus_fault(access, setup_, "no memory is mapped at QBASE");
    throw bus_fault(access, setup_,
                    fmt::format("region {0} is not bound (BASEP{0} is {1:#x}, where no memory is "
                                "mapped)",
                                access.region, anchor));
  }
  const std::string owner = access.region < 0
                                ? fmt::format("'{}'", buffer->name)
                                : fmt::format("region {} ('{}')", access.region, buffer->name);
  if (static_cast<std::int64_t>(range.begin) < static_cast<std::int64_t>(buffer->range.begin)) {
    throw bus_fault(
        access, setup_,
        fmt::format("it starts {} bytes before {}", buffer->range.begin - range.begin, owner));
  }
  throw bus_fault(access, setup_,
                  fmt::format("it ends {} bytes past the {} bytes of {}",
                              range.end - buffer->range.end, buffer->range.size(), owner));
}

Fault located(Fault fault, const Command& command) {
  fault.offset = offset_of(command);
  fault.command = kind_name(command);
  return fault;
}

}  // namespace npusim
