#include "model/u55/family.h"

#include <array>
#include <bit>

#include "model/base/integers.h"
#include "model/u55/encode.h"
#include "model/u55/frontend.h"
#include "model/u55/limits.h"
#include "model/u55/ordering.h"
#include "model/u55/register_table.h"
#include "model/u55/shram.h"
#include "model/u55/validate.h"
#include "model/u55/weights.h"

namespace npusim::u55 {
namespace {

// The fields are NpuConfig's: MACs, cores, SHRAM, micro-block, DMAs, address bits and bus width.
constexpr std::array<NpuConfig, 6> kConfigs = {{
    {Product::U55, 32, 1, 16, {1, 1, 4}, 1, 32, 8},
    {Product::U55, 64, 1, 16, {1, 1, 8}, 1, 32, 8},
    {Product::U55, 128, 1, 24, {1, 2, 8}, 1, 32, 8},
    {Product::U55, 256, 1, 48, {2, 2, 8}, 1, 32, 8},
    {Product::U65, 256, 1, 48, {2, 2, 8}, 2, 40, 16},
    {Product::U65, 512, 2, 48, {2, 2, 8}, 2, 40, 16},
}};

constexpr ProductFacts kU55Facts = {.name = "u55",
                                    .number = 0,
                                    .architecture_major = 1,
                                    .architecture_minor = 1,
                                    .payload_id = 0x10066001,
                                    .default_memory_mode = MemoryMode::SharedSram,
                                    .writes_external_memory = false,
                                    .dma_alignment = 16,
                                    .dma_dimensions = 1};
constexpr ProductFacts kU65Facts = {.name = "u65",
                                    .number = 1,
                                    .architecture_major = 1,
                                    .payload_id = 0x10066001,
                                    .default_memory_mode = MemoryMode::DedicatedSram,
                                    .writes_external_memory = true,
                                    .dma_alignment = 1,
                                    .dma_dimensions = 3};

class U55Family final : public Family {
 public:
  std::span<const NpuConfig> configs() const override { return kConfigs; }
  const ProductFacts& facts(const NpuConfig& config) const override {
    return config.product == Product::U55 ? kU55Facts : kU65Facts;
  }
  std::uint32_t config_word(const NpuConfig& config) const override {
    return facts(config).number << 28 | (config.shram_kib * config.cores) << 8 |
           std::countr_zero(static_cast<unsigned>(config.macs));
  }

  const isa::CommandSet& commands() const override { return isa::kCommandSet; }
  std::unique_ptr<npusim::Frontend> make_frontend(const NpuConfig& config) const override {
    return std::make_unique<Frontend>(config);
  }
  std::vector<npusim::isa::CodedValue> encode(const NpuConfig& config,
                                              const Command& command) const override {
    return u55::encode(config, command);
  }
  void validate(const NpuConfig& config, const StreamSetup& setup,
                const Command& command) const override {
    if (const auto* op = std::get_if<KernelOperation>(&command)) u55::validate(config, setup, *op);
    if (const auto* dma = std::get_if<DmaOperation>(&command)) u55::validate(config, setup, *dma);
  }
  std::vector<CommandProblem> undefined(const NpuConfig& config,
                                        const Command& command) const override {
    return broken_limits(config, command);
  }
  std::vector<std::string> notes(const NpuConfig& config,
                                 std::span<const std::uint32_t> words) const override {
    return stream_notes(config, words);
  }
  void check_payload(std::uint32_t word, std::span<const std::uint32_t> words) const override {
    refuse_unmarked_u65(word, words);
  }

  std::uint64_t minimum_cycles(const NpuConfig& config, const Command& command) const override {
    if (const auto* dma = std::get_if<DmaOperation>(&command)) {
      return 1 + ceil_div(dma->bytes, config.axi_beat_bytes) * dma->rows * dma->planes;
    }
    const auto* op = std::get_if<KernelOperation>(&command);
    if (op == nullptr) return 1;
    // Each lane of the array sums eight products; an operation that does not reduce depth uses one.
    const Shape3& ofm = op->ofm.shape;
    const std::uint64_t lanes = config.macs / 8;
    const std::uint64_t outputs =
        std::int64_t{ofm.height} * ofm.width * round_up(ofm.depth, config.micro_block.depth);
    const std::uint64_t steps =
        window_taps(op->window) * (reduces_depth(op->kind) ? ceil_div(op->ifm.shape.depth, 8) : 1);
    return 1 + saturating_product(outputs, steps) / lanes;
  }

  const RegisterMap& registers(const NpuConfig& config) const override {
    return register_map(config);
  }
  const WeightSource& weights() const override { return weight_source(); }
  const OnChipMemory& on_chip() const override { return shram(); }
  const OrderingRules& ordering() const override { return u55::ordering(); }
};

}  // namespace

const Family& family() {
  static const U55Family instance;
  return instance;
}

}  // namespace npusim::u55
