#include "model/u85/family.h"

#include <fmt/format.h>

#include <array>
#include <bit>

#include "model/base/integers.h"
#include "model/core/command_notes.h"
#include "model/u85/command_table.h"
#include "model/u85/encode.h"
#include "model/u85/frontend.h"
#include "model/u85/hardware.h"
#include "model/u85/native_form.h"
#include "model/u85/ordering.h"
#include "model/u85/register_table.h"
#include "model/u85/validate.h"
#include "model/u85/weights.h"

namespace npusim::u85 {
namespace {

constexpr std::array<NpuConfig, kHardware.size()> kConfigs = [] {
  std::array<NpuConfig, kHardware.size()> configs;
  for (std::size_t i = 0; i < configs.size(); ++i) {
    configs[i] = {.product = Product::U85,
                  .macs = kHardware[i].macs,
                  .shram_kib = kTableMemoryBytes / 1024,
                  .micro_block = kHardware[i].micro_block_shapes[0],
                  .dmas_in_flight = 4,
                  .address_bits = 40,
                  .axi_beat_bytes = 16};
  }
  return configs;
}();

constexpr ProductFacts kFacts = {.name = "u85",
                                 .number = 2,
                                 .architecture_major = 2,
                                 .payload_id = 0x20007000,
                                 .default_memory_mode = MemoryMode::DedicatedSram,
                                 .dma_dimensions = 3,
                                 .has_indexed_dma = true,
                                 .multiplies_matrices = true,
                                 .transposes = true};

// A stream addresses the tables alone. The hardware lays out the other buffers itself.
class TableMemory final : public OnChipMemory {
 public:
  std::uint64_t bytes(const NpuConfig& /*config*/) const override { return kTableMemoryBytes; }
  ByteRange all_tables(const NpuConfig& config) const override { return {0, bytes(config)}; }

  ByteRange table(const NpuConfig& /*config*/, const KernelOperation& op) const override {
    const std::uint64_t size = op.table_bytes();
    return {size * op.activation.table, size * (op.activation.table + 1)};
  }

  ByteRange buffers(const NpuConfig& /*config*/, const KernelOperation& /*op*/) const override {
    return {};
  }

  std::optional<BufferProblem> buffer_problem(const NpuConfig& config,
                                              const KernelOperation& op) const override {
    const int room = hardware_of(config).accumulator_bytes;
    if (accumulator_demand(op) <= room) return std::nullopt;
    return BufferProblem{
        fmt::format("a {}x{}x{} block needs {} bytes of accumulators, and {} has {}",
                    op.block.height, op.block.width, op.block.depth, accumulator_demand(op),
                    config.name(), room),
        "use a smaller OFM block"};
  }
};

class U85Family final : public Family {
 public:
  std::span<const NpuConfig> configs() const override { return kConfigs; }
  const ProductFacts& facts(const NpuConfig& /*config*/) const override { return kFacts; }
  std::uint32_t config_word(const NpuConfig& config) const override {
    constexpr std::uint32_t kStreamVersion = 1;
    const Hardware& hardware = hardware_of(config);
    const auto log2 = [](unsigned count) { return std::countr_zero(count); };
    return kFacts.number << 28 | log2(hardware.decoders) << 12 | log2(hardware.ext_ports) << 10 |
           log2(hardware.sram_ports) << 8 | kStreamVersion << 4 | log2(config.macs);
  }

  const isa::CommandSet& commands() const override { return kCommandSet; }
  std::unique_ptr<Frontend> make_frontend(const NpuConfig& config) const override {
    return u85::make_frontend(config);
  }
  std::vector<isa::CodedValue> encode(const NpuConfig& config,
                                      const Command& command) const override {
    return u85::encode(config, command);
  }
  void validate(const NpuConfig& config, const StreamSetup& /*setup*/,
                const Command& command) const override {
    if (const auto* op = std::get_if<KernelOperation>(&command)) {
      u85::validate(config, native_form(config, *op));
    }
    if (const auto* dma = std::get_if<DmaOperation>(&command)) u85::validate(*dma);
  }

  std::vector<std::string> notes(const NpuConfig& config,
                                 std::span<const std::uint32_t> words) const override {
    NoteOnCommands wide_sums;
    visit_commands(*make_frontend(config), words, [&](const Command& command) {
      const auto* op = std::get_if<KernelOperation>(&command);
      if (op != nullptr && op->kind == OpKind::ReduceSum && op->accumulator_bits == 48 &&
          element_bytes(op->ifm.type) == 2) {
        wide_sums.add(
            command,
            "sums int16 in 48-bit accumulators, as Vela 5.0 has it. npusim gives the sum, "
            "but ExecuTorch reports zeros from Arm's FVP; compile with Vela 5.1 or later");
      }
    });
    std::vector<std::string> found;
    wide_sums.append_to(found);
    return found;
  }

  std::uint64_t minimum_cycles(const NpuConfig& config, const Command& command) const override {
    if (const auto* dma = std::get_if<DmaOperation>(&command)) {
      const std::uint64_t ports = hardware_of(config).sram_ports;
      return 1 + ceil_div(dma->bytes, config.axi_beat_bytes) * dma->rows * dma->planes / ports;
    }
    const auto* op = std::get_if<KernelOperation>(&command);
    if (op == nullptr) return 1;
    // Zeros are skipped in sparse weights. No stage gives more than one output for every eight
    // MACs.
    const std::uint64_t outputs = op->ofm.shape.elements();
    return 1 + std::max(useful_macs(*op) / (op->sparse_weights ? 2 : 1), 8 * outputs) / config.macs;
  }

  const RegisterMap& registers(const NpuConfig& /*config*/) const override {
    return register_map();
  }
  const WeightSource& weights() const override { return weight_source(); }
  const OnChipMemory& on_chip() const override { return tables_; }
  const OrderingRules& ordering() const override { return u85::ordering(); }

 private:
  TableMemory tables_;
};

}  // namespace

const Family& family() {
  static const U85Family instance;
  return instance;
}

}  // namespace npusim::u85
