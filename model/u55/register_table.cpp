// The U55's and U65's host registers. Source: the headers of Arm's driver.
#include "model/u55/register_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/core/command_set.h"

namespace npusim::u55 {
namespace {

constexpr std::uint32_t kU55Id = 0x10104201;  // architecture 1.1.0
constexpr std::uint32_t kU65Id = 0x10066001;  // architecture 1.0.6
constexpr int kAxiLimitCount = 4;

std::vector<RegisterSpec> register_table(const NpuConfig& config) {
  using enum RegisterSpec::Access;
  const std::uint32_t part = config.product == Product::U55 ? 0x80 : 0x81;
  const std::uint32_t limit_bits = config.product == Product::U55 ? 0x0F1F00F3 : 0x1F3F00F3;
  // clang-format off
  std::vector<RegisterSpec> table = {
      // name         offset            access    reset   mask
      {"LOCK",        reg::LOCK,        Control,  0,      UINT32_MAX},
      {"REVISION",    0xFC0,            ReadOnly, 0,      0},
      {"PID4",        0xFD0,            ReadOnly, 0x04,   0},
      {"PID5",        0xFD4,            ReadOnly, 0,      0},
      {"PID6",        0xFD8,            ReadOnly, 0,      0},
      {"PID7",        0xFDC,            ReadOnly, 0,      0},
      {"PID0",        0xFE0,            ReadOnly, part,   0},
      {"PID1",        0xFE4,            ReadOnly, 0xB5,   0},
      {"PID2",        0xFE8,            ReadOnly, 0x0B,   0},
      {"PID3",        0xFEC,            ReadOnly, 0,      0},
      {"CID0",        0xFF0,            ReadOnly, 0x0D,   0},
      {"CID1",        0xFF4,            ReadOnly, 0xF0,   0},
      {"CID2",        0xFF8,            ReadOnly, 0x05,   0},
      {"CID3",        0xFFC,            ReadOnly, 0xB1,   0},
  };
  // clang-format on
  for (int i = 0; i < kAxiLimitCount; ++i) {
    table.push_back({fmt::format("AXI_LIMIT{}", i), reg::AXI_LIMIT(i), Setup, 0, limit_bits});
  }
  return table;
}

RegisterMap::Layout register_layout(const NpuConfig& config) {
  RegisterMap::Layout layout = {.block_bytes = reg::kBlockBytes,
                                .table = register_table(config),
                                .pmu = {0, reg::kPmuEventCounters, count_of_event},
                                .fault_bits = reg::status::kFaults};
  add_common_registers(config.product == Product::U55 ? kU55Id : kU65Id, config.address_bits, 0x3FF,
                       layout);
  for (int i = 0; i < kAxiLimitCount; ++i) {
    layout.driver_settings.push_back({reg::AXI_LIMIT(i), reg::default_axi_limit(config)});
  }
  return layout;
}

class Registers final : public RegisterMap {
 public:
  explicit Registers(const NpuConfig& config)
      : RegisterMap(register_layout(config)),
        reads_{"max_outstanding_read_m1", 16, config.product == Product::U65 ? 6 : 5},
        writes_{"max_outstanding_write_m1", 24, config.product == Product::U65 ? 5 : 4} {}

  // A route is the index of an AXI_LIMIT register.
  void read_routes(const std::vector<std::uint32_t>& words, StreamSetup& setup) const override {
    setup.stream_limit = static_cast<int>(words[reg::QCONFIG / 4]);
    for (int region = 0; region < kRegionCount; ++region) {
      setup.region_limits[region] = static_cast<int>(words[reg::REGIONCFG / 4] >> (2 * region) & 3);
    }
    std::copy_n(&words[reg::AXI_LIMIT(0) / 4], kAxiLimitCount, setup.axi_limits.begin());
  }

  BusLimits bus_limits(const StreamSetup& setup, int route) const override {
    const std::uint32_t limit = setup.axi_limits[route];
    return {.port = route / 2,
            .burst_bytes = 64 << std::min(limit & 3, 2U),
            .max_reads = static_cast<int>(reads_.get(limit)) + 1,
            .max_writes = static_cast<int>(writes_.get(limit)) + 1};
  }

  std::uint32_t status_of(const Fault& fault) const override { return common_status_of(fault); }

 private:
  npusim::isa::Field reads_;  // of AXI_LIMIT
  npusim::isa::Field writes_;
};

}  // namespace

const RegisterMap& register_map(const NpuConfig& config) {
  // Each is made for the first configuration that asks, and holds nothing but its product's facts.
  if (config.product == Product::U55) {
    static const Registers u55_map(config);
    return u55_map;
  }
  static const Registers u65_map(config);
  return u65_map;
}

}  // namespace npusim::u55
