#pragma once

#include <npusim/model/device.h>

#include <cstdint>
#include <string_view>

namespace npusim {

// STATUS.faulting_channel
enum class AxiChannel { Stream, Ifm, Weights, Scales, DmaRead, DmaIndex = 6, Ofm = 8, DmaWrite };

struct Access {
  const char* what = "";  // "IFM", "weights", "command stream"
  int region = -1;        // -1 for the command stream
  std::uint64_t region_base = 0;
  ByteRange range;
  bool write = false;
  AxiChannel channel = AxiChannel::Stream;
};

// A bus error that names the access, its port and `reason`.
DeviceFault bus_fault(const Access& access, const StreamSetup& setup, std::string_view reason);

// Turns device addresses into host bytes.
class AddressSpace {
 public:
  virtual ~AddressSpace() = default;
  // The first byte of the range. Throws DeviceFault (BusError), without an offset or a command.
  virtual std::uint8_t* resolve(const Access& access) = 0;
};

// An access must stay inside the buffer that its region's base points into. A base that points into
// none makes a window on all of them, and an access must stay inside one. Base 0 is unbound.
class MemoryAddressSpace final : public AddressSpace {
 public:
  // The setup names the AXI port in faults, and is read at each access.
  MemoryAddressSpace(const Memory& memory, const StreamSetup& setup)
      : memory_(memory), setup_(setup) {}
  std::uint8_t* resolve(const Access& access) override;

 private:
  const Memory& memory_;
  const StreamSetup& setup_;
};

// The fault with the command's offset and name filled in.
Fault located(Fault fault, const Command& command);

}  // namespace npusim
