#include "model/core/address_space.h"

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
  const bool in_region = access.region >= 0;
  if (in_region && access.region_base <= range.begin && range.begin <= range.end) {
    std::uint8_t* base = memory_.find({access.region_base, range.end});
    if (base != nullptr) return base + (range.begin - access.region_base);
  }

  if (in_region && access.region_base == 0) {
    throw bus_fault(access, setup_,
                    fmt::format("region {0} is not bound (BASEP{0} is 0)", access.region));
  }
  const Buffer* buffer = in_region ? memory_.buffer_at(access.region_base) : nullptr;
  if (buffer == nullptr) buffer = memory_.buffer_at(range.begin);
  if (buffer == nullptr) {
    throw bus_fault(access, setup_,
                    in_region
                        ? fmt::format("no memory is mapped there; region {} is based at {:#x}",
                                      access.region, access.region_base)
                        : "no memory is mapped at QBASE");
  }
  if (range.begin <= range.end && buffer->range.contains(range)) return memory_.find(range);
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
