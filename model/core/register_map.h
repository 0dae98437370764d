// A family's host registers, declared as data. The register file, the driver and the traces all
// work from this.
#pragma once

#include <npusim/model/device.h>
#include <npusim/model/registers.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/core/pmu.h"

namespace npusim {

struct RegisterSpec {
  enum class Access {
    ReadOnly,
    Setup,    // keeps what is written, but ignores writes while a stream runs
    Control,  // a write has an effect, which RegisterFile knows by the offset
    Pmu,
  };

  std::string name;
  std::uint32_t offset = 0;
  Access access = Access::ReadOnly;
  std::uint32_t reset = 0;
  std::uint32_t mask = 0;  // the bits that keep what is written
};

struct RegisterWrite {
  std::uint32_t offset = 0;
  std::uint32_t value = 0;
};

// What the registers allow on one way to memory.
struct BusLimits {
  int port = 0;  // 0 for SRAM, 1 for external memory
  int burst_bytes = 64;
  int max_reads = 1;  // transactions outstanding
  int max_writes = 1;
};

// ID, STATUS, CMD, RESET, the Q registers, PROT, CONFIG, REGIONCFG and BASEP have the offsets of
// <npusim/model/registers.h> in every family.
class RegisterMap {
 public:
  struct Layout {
    std::uint32_t block_bytes = 0;
    std::vector<RegisterSpec> table;
    PmuLayout pmu;
    std::uint32_t fault_bits = 0;  // of STATUS: only a reset clears them
    // What Arm's driver writes after each reset.
    std::vector<RegisterWrite> driver_settings;
    bool has_result_flag = false;  // in COND_STATUS
  };

  explicit RegisterMap(Layout layout);
  virtual ~RegisterMap() = default;

  const Layout& layout() const { return layout_; }
  // Both give null if there is no such register.
  const RegisterSpec* find(std::uint32_t offset) const {
    return offset % 4 == 0 && offset < layout_.block_bytes ? by_word_[offset / 4] : nullptr;
  }
  const RegisterSpec* find(std::string_view name) const;

  // Fills in which way the stream and each region take to memory. `words` holds the registers by
  // offset / 4.
  virtual void read_routes(const std::vector<std::uint32_t>& words, StreamSetup& setup) const = 0;
  // For StreamSetup::stream_limit or one of its region_limits.
  virtual BusLimits bus_limits(const StreamSetup& setup, int route) const = 0;
  // What STATUS says about the fault.
  virtual std::uint32_t status_of(const Fault& fault) const = 0;

 private:
  Layout layout_;
  std::vector<const RegisterSpec*> by_word_;
};

// Adds the registers that every family has. `layout.pmu` says where the monitor's lie.
void add_common_registers(std::uint32_t id, int address_bits, std::uint32_t event_type_mask,
                          RegisterMap::Layout& layout);
// The bits of STATUS for a fault, on a family that has them.
std::uint32_t common_status_of(const Fault& fault);

}  // namespace npusim
