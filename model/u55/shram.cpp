#include "model/u55/shram.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/base/integers.h"

namespace npusim::u55 {
namespace {

// Vela rounds each pair of buffers up to a multiple of these banks.
struct BankGranules {
  int ifm;  // of 8 and 16 bits
  int ifm32;
  int accumulator32;
  int accumulator40;
};

BankGranules bank_granules(const NpuConfig& config) {
  const int macs = config.macs / config.cores;
  if (macs <= 32) return {2, 4, 4, 4};
  if (macs <= 64) return {2, 4, 4, 8};
  if (macs <= 128) return {4, 8, 8, 12};
  return {8, 16, 16, 20};
}

int double_buffer_banks(std::int64_t bytes) {
  constexpr std::int64_t kFarTooMany = 1 << 20;
  return static_cast<int>(std::min(2 * ceil_div(bytes, kShramBankBytes), kFarTooMany));
}

int ifm_block_extent(int block, int stride, int kernel, Upscale upscale, int micro_block) {
  const int upscaled = (block - 1) * stride + std::min(kernel, 8) + (upscale == Upscale::Nearest);
  return round_up(ceil_div(upscaled, upscale == Upscale::None ? 1 : 2), micro_block);
}

class Shram final : public OnChipMemory {
 public:
  std::uint64_t bytes(const NpuConfig& config) const override { return config.shram_bytes(); }

  ByteRange all_tables(const NpuConfig& config) const override {
    return {static_cast<std::uint64_t>(config.table_address(0)), bytes(config)};
  }

  ByteRange table(const NpuConfig& config, const KernelOperation& op) const override {
    const std::uint64_t begin = config.table_address(op.activation.table);
    return {begin, begin + op.table_bytes()};
  }

  ByteRange buffers(const NpuConfig& config, const KernelOperation& op) const override {
    return {0, static_cast<std::uint64_t>(end_of_buffers(config, op)) * kShramBankBytes};
  }

  std::optional<BufferProblem> buffer_problem(const NpuConfig& config,
                                              const KernelOperation& op) const override {
    std::optional<std::string> problem = shram_problem(config, op);
    if (!problem) return std::nullopt;
    const std::optional<ShramLayout> layout = allocate_shram(config, op);
    return BufferProblem{
        std::move(*problem),
        layout ? fmt::format("set IFM_IB_END to {}, IFM2_IB_START to {} and AB_START to {}",
                             layout->ifm_end, layout->ifm2_start, layout->accumulator_start)
               : "use a smaller OFM block"};
  }
};

}  // namespace

const OnChipMemory& shram() {
  static const Shram memory;
  return memory;
}

bool destroys_tables(const NpuConfig& config, const KernelOperation& op) {
  return config.shram_kib <= 16 && !op.uses_table();
}

int end_of_buffers(const NpuConfig& config, const KernelOperation& op) {
  return config.shram_kib - (destroys_tables(config, op) ? 0 : kTableBanks);
}

Shape3 ifm_block(const NpuConfig& config, const KernelOperation& op) {
  const Window window = is_elementwise(op.kind) ? Window{} : op.window;
  int depth = op.block.depth;
  if (reduces_depth(op.kind)) {
    depth =
        slice_depth(op.kind == OpKind::Conv ? op.weight_order : WeightOrder::DepthFirst, op.ifm);
  }
  return {ifm_block_extent(op.block.height, window.stride_y, window.height, window.upscale,
                           config.micro_block.height),
          ifm_block_extent(op.block.width, window.stride_x, window.width, window.upscale,
                           config.micro_block.width),
          depth};
}

ShramDemand shram_demand(const NpuConfig& config, const KernelOperation& op) {
  const Shape3 input = ifm_block(config, op);
  ShramDemand demand;
  demand.ifm = double_buffer_banks(std::int64_t{input.height} * input.width *
                                   round_up(input.depth * element_bytes(op.ifm.type), 8));
  if (is_elementwise(op.kind)) {
    demand.ifm2 = op.reads_ifm2() ? demand.ifm : 0;
    return demand;
  }
  const bool one_row =
      op.ofm.shape.height == 1 && op.window.height == 1 && config.micro_block.height == 2;
  const std::int64_t rows = one_row ? 1 : op.block.height;
  demand.accumulators = double_buffer_banks(rows * op.block.width * round_up(op.block.depth, 8) *
                                            op.accumulator_bits / 8);
  return demand;
}

std::optional<ShramLayout> allocate_shram(const NpuConfig& config, const KernelOperation& op) {
  const ShramDemand demand = shram_demand(config, op);
  const BankGranules granules = bank_granules(config);
  const int ifm_granule = element_bytes(op.ifm.type) == 4 ? granules.ifm32 : granules.ifm;
  const int ifm_end = kFirstIfmBank + round_up(demand.ifm, ifm_granule);
  const int end = end_of_buffers(config, op);
  if (is_elementwise(op.kind)) {
    if (ifm_end + round_up(demand.ifm2, ifm_granule) > end) return std::nullopt;
    return ShramLayout{end, ifm_end, end};
  }
  const int granule = op.accumulator_bits == 40 ? granules.accumulator40 : granules.accumulator32;
  const int accumulator_start = end - round_up(demand.accumulators, granule);
  if (ifm_end > accumulator_start) return std::nullopt;
  return ShramLayout{ifm_end, ifm_end, accumulator_start};
}

std::optional<std::string> shram_problem(const NpuConfig& config, const KernelOperation& op) {
  const ShramDemand demand = shram_demand(config, op);
  const ShramLayout& layout = op.shram;
  const int end = end_of_buffers(config, op);
  const auto too_few = [&](const char* buffers, int needed, int first, int last) {
    return fmt::format(
        "a {}x{}x{} block needs {} SHRAM banks for its {}, but banks {} to {} are {}",
        op.block.height, op.block.width, op.block.depth, needed, buffers, first, last,
        std::max(last - first, 0));
  };
  if (layout.ifm_end > end) {
    return fmt::format("IFM_IB_END is {}, but buffers must end by SHRAM bank {}", layout.ifm_end,
                       end);
  }
  // Vela gives an IFM2 of one element no banks, as if it were the scalar.
  const bool buffers_ifm2 = op.reads_ifm2() && op.ifm2.shape.elements() > 1;
  const int ifm_end = buffers_ifm2 ? layout.ifm2_start : layout.ifm_end;
  if (kFirstIfmBank + demand.ifm > ifm_end) {
    return too_few("IFM buffers", demand.ifm, kFirstIfmBank, ifm_end);
  }
  if (buffers_ifm2 && layout.ifm2_start + demand.ifm2 > layout.ifm_end) {
    return too_few("IFM2 buffers", demand.ifm2, layout.ifm2_start, layout.ifm_end);
  }
  if (is_elementwise(op.kind)) return std::nullopt;
  if (layout.accumulator_start < layout.ifm_end) {
    return fmt::format("the accumulators start at SHRAM bank {}, before the IFM buffers end at {}",
                       layout.accumulator_start, layout.ifm_end);
  }
  if (layout.accumulator_start + demand.accumulators > end) {
    return too_few("accumulators", demand.accumulators, layout.accumulator_start, end);
  }
  return std::nullopt;
}

}  // namespace npusim::u55
