// The U85's host registers. Source: the headers of Arm's driver.
#include "model/u85/register_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/core/command_set.h"

namespace npusim::u85 {
namespace {

constexpr std::uint32_t kId = 0x20007001;  // architecture 2.0.0
constexpr int kMemoryAttributes = 4;
constexpr int kEventCounters = 8;
constexpr std::uint32_t kOnExtPort = 1U << 2;  // of MEM_ATTR

// Of AXI_SRAM and AXI_EXT, for each port.
constexpr isa::Field kReads{"max_outstanding_read_m1", 0, 6};
constexpr isa::Field kWrites{"max_outstanding_write_m1", 8, 5};
constexpr isa::Field kBurst{"max_beats", 16, 2};

constexpr std::uint32_t port_limits(int reads, int writes) {
  return static_cast<std::uint32_t>(kReads.put(reads - 1) | kWrites.put(writes - 1) |
                                    kBurst.put(2));
}
// What Arm's driver sets. The hardware's own limits are unknown, so its CAP registers say the same.
constexpr std::uint32_t kSramLimits = port_limits(12, 16);
constexpr std::uint32_t kExtLimits = port_limits(64, 32);

std::vector<RegisterSpec> register_table() {
  using enum RegisterSpec::Access;
  constexpr std::uint32_t kLimitBits = 0x31F3F;
  constexpr std::uint32_t kHashBits = 0xFFFFFFC0;
  // clang-format off
  std::vector<RegisterSpec> table = {
      // name                 offset            access    reset        mask
      {"COND_STATUS",         reg::COND_STATUS, Setup,    0,           0x1},
      {"POWER_CTRL",          reg::POWER_CTRL,  Setup,    0,           0x3F},
      {"AXI_SRAM",            reg::AXI_SRAM,    Setup,    0,           kLimitBits},
      {"AXI_EXT",             reg::AXI_EXT,     Setup,    0,           kLimitBits},
      {"CFG_SRAM_CAP",        0x060,            ReadOnly, kSramLimits, 0},
      {"CFG_EXT_CAP",         0x064,            ReadOnly, kExtLimits,  0},
      {"CFG_SRAM_HASH0",      0x068,            Setup,    0,           kHashBits},
      {"CFG_SRAM_HASH0_HI",   0x06C,            Setup,    0,           0xFF},
      {"CFG_SRAM_HASH1",      0x070,            Setup,    0,           kHashBits},
      {"CFG_SRAM_HASH1_HI",   0x074,            Setup,    0,           0xFF},
      {"CFG_EXT_HASH0",       0x078,            Setup,    0,           kHashBits},
      {"CFG_EXT_HASH0_HI",    0x07C,            Setup,    0,           0xFF},
      {"PMCLUT",              0x11B0,           Setup,    0,           0xFFFF0001},
  };
  // clang-format on
  for (int i = 0; i < kMemoryAttributes; ++i) {
    table.push_back({fmt::format("MEM_ATTR{}", i), reg::MEM_ATTR(i), Setup, 0, 0xF7});
  }
  return table;
}

// A PMEVTYPER can also leave single ports out. The model counts each kind of port as one.
std::uint64_t count_of_type(const PmuCounts& counts, std::uint32_t type) {
  return count_of_event(counts, type & 0x3FF);
}

RegisterMap::Layout register_layout() {
  RegisterMap::Layout layout = {
      .block_bytes = 0x2000,
      .table = register_table(),
      .pmu = {reg::kFarPmuOffset, kEventCounters, count_of_type},
      .fault_bits = (reg::status::kFaults & ~reg::status::kWdFault) | reg::status::kBranchFault,
      .has_result_flag = true};
  add_common_registers(kId, 40, 0xF3FF, layout);
  for (int i = 0; i < kMemoryAttributes; ++i) {
    layout.driver_settings.push_back({reg::MEM_ATTR(i), i >= 2 ? kOnExtPort : 0});
  }
  layout.driver_settings.insert(
      layout.driver_settings.end(),
      {{reg::AXI_SRAM, kSramLimits}, {reg::AXI_EXT, kExtLimits}, {reg::POWER_CTRL, 0}});
  return layout;
}

class Registers final : public RegisterMap {
 public:
  Registers() : RegisterMap(register_layout()) {}

  // QCONFIG and REGIONCFG select a MEM_ATTR entry, and that selects the port.
  void read_routes(const std::vector<std::uint32_t>& words, StreamSetup& setup) const override {
    const auto route = [&](std::uint32_t entry) {
      return (words[reg::MEM_ATTR(static_cast<int>(entry & 3)) / 4] & kOnExtPort) != 0 ? 2 : 0;
    };
    setup.stream_limit = route(words[reg::QCONFIG / 4]);
    for (int region = 0; region < kRegionCount; ++region) {
      setup.region_limits[region] = route(words[reg::REGIONCFG / 4] >> (2 * region));
    }
    setup.axi_limits = {words[reg::AXI_SRAM / 4], words[reg::AXI_SRAM / 4], words[reg::AXI_EXT / 4],
                        words[reg::AXI_EXT / 4]};
  }

  BusLimits bus_limits(const StreamSetup& setup, int route) const override {
    const std::uint32_t limit = setup.axi_limits[route];
    return {.port = route / 2,
            .burst_bytes = 64 << std::min<std::uint64_t>(kBurst.get(limit), 2),
            .max_reads = static_cast<int>(kReads.get(limit)) + 1,
            .max_writes = static_cast<int>(kWrites.get(limit)) + 1};
  }

  // There is no bit for bad weights, so we assume that they count as a bad command.
  std::uint32_t status_of(const Fault& fault) const override {
    if (fault.kind == FaultKind::BadWeights) return reg::status::kCmdParseError;
    return common_status_of(fault);
  }
};

}  // namespace

const RegisterMap& register_map() {
  static const Registers map;
  return map;
}

}  // namespace npusim::u85
