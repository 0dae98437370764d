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

// CONFIG differs between a product's configurations, so RegisterFile fills it in.
std::vector<RegisterSpec> register_table(const NpuConfig& config) {
  using enum RegisterSpec::Access;
  constexpr std::uint32_t kAll = UINT32_MAX;
  constexpr std::uint32_t kPower = reg::cmd::kClockQEnable | reg::cmd::kPowerQEnable;
  constexpr std::uint32_t kCounters = reg::kPmuCycleCounter | ((1U << reg::kPmuEventCounters) - 1);
  const std::uint32_t id = config.product == Product::U55 ? kU55Id : kU65Id;
  const std::uint32_t high_bits = config.product == Product::U55 ? 0 : 0xFF;
  const std::uint32_t part = config.product == Product::U55 ? 0x80 : 0x81;
  const std::uint32_t limit_bits = config.product == Product::U55 ? 0x0F1F00F3 : 0x1F3F00F3;
  // clang-format off
  std::vector<RegisterSpec> table = {
      // name         offset            access    reset   mask
      {"ID",          reg::ID,          ReadOnly, id,     0},
      {"STATUS",      reg::STATUS,      ReadOnly, 0,      0},
      {"CMD",         reg::CMD,         Control,  kPower, kPower},
      {"RESET",       reg::RESET,       Control,  0,      0x3},
      {"QBASE",       reg::QBASE,       Setup,    0,      kAll},
      {"QBASE_HI",    reg::QBASE_HI,    Setup,    0,      high_bits},
      {"QREAD",       reg::QREAD,       ReadOnly, 0,      0},
      {"QCONFIG",     reg::QCONFIG,     Setup,    0,      0x3},
      {"QSIZE",       reg::QSIZE,       Setup,    0,      kAll},
      {"PROT",        reg::PROT,        ReadOnly, 0,      0},
      {"CONFIG",      reg::CONFIG,      ReadOnly, 0,      0},
      {"LOCK",        reg::LOCK,        Control,  0,      kAll},
      {"REGIONCFG",   reg::REGIONCFG,   Setup,    0,      0xFFFF},
      {"PMCR",        reg::PMCR,        Pmu,      0,      0xF},
      {"PMCNTENSET",  reg::PMCNTENSET,  Pmu,      0,      kCounters},
      {"PMCNTENCLR",  reg::PMCNTENCLR,  Pmu,      0,      kCounters},
      {"PMOVSSET",    reg::PMOVSSET,    Pmu,      0,      kCounters},
      {"PMOVSCLR",    reg::PMOVSCLR,    Pmu,      0,      kCounters},
      {"PMINTSET",    reg::PMINTSET,    Pmu,      0,      kCounters},
      {"PMINTCLR",    reg::PMINTCLR,    Pmu,      0,      kCounters},
      {"PMCCNTR",     reg::PMCCNTR,     Pmu,      0,      kAll},
      {"PMCCNTR_HI",  reg::PMCCNTR_HI,  Pmu,      0,      0xFFFF},
      {"PMCCNTR_CFG", reg::PMCCNTR_CFG, Pmu,      0,      0x03FF03FF},
      {"PMCAXI_CHAN", reg::PMCAXI_CHAN, Pmu,      0,      0x70F},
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
  for (int i = 0; i < kRegionCount; ++i) {
    table.push_back({fmt::format("BASEP{}", i), reg::BASEP(i), Setup, 0, kAll});
    table.push_back({fmt::format("BASEP{}_HI", i), reg::BASEP_HI(i), Setup, 0, high_bits});
  }
  for (int i = 0; i < reg::kPmuEventCounters; ++i) {
    table.push_back({fmt::format("PMEVCNTR{}", i), reg::PMEVCNTR(i), Pmu, 0, kAll});
    table.push_back({fmt::format("PMEVTYPER{}", i), reg::PMEVTYPER(i), Pmu, 0, 0x3FF});
  }
  return table;
}

RegisterMap::Layout register_layout(const NpuConfig& config) {
  RegisterMap::Layout layout = {.block_bytes = reg::kBlockBytes,
                                .table = register_table(config),
                                .pmu = {0, reg::kPmuEventCounters, count_of_event},
                                .fault_bits = reg::status::kFaults};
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

  std::uint32_t status_of(const Fault& fault) const override {
    switch (fault.kind) {
      case FaultKind::BusError:
        return reg::status::kBusStatus | fault.axi_port << reg::status::kFaultingInterfaceShift |
               fault.axi_channel << reg::status::kFaultingChannelShift;
      case FaultKind::BadWeights:
        return reg::status::kWdFault;
      case FaultKind::BadCommand:
      case FaultKind::MissingStop:
        return reg::status::kCmdParseError;
      default:
        return 0;  // the simulator stopped the stream, and cmd_end_reached stays clear
    }
  }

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
