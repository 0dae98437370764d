#include "conformance/fuzz/commands/coverage.h"

#include <fmt/format.h>

#include <algorithm>

#include "conformance/fuzz/commands/descriptions.h"

namespace npusim::conformance {
namespace {

constexpr std::array kRoundingNames = {"double", "truncate", "natural"};
constexpr std::array kFunctionNames = {"clamp", "tanh", "sigmoid", "table"};
constexpr std::array kScalingNames = {"multiply", "rescale-a", "rescale-b"};
constexpr std::array kNpuTypeNames = {"int8", "uint8", "int16", "uint16", "int32", "uint32"};

bool has_four_tiles(const FeatureMap& map) {
  return map.width0 < map.shape.width && std::max(map.height0, map.height1) < map.shape.height;
}

bool runs_backwards(const FeatureMap& map) {
  return (map.stride_x < 0 && map.shape.width > 1) || (map.stride_y < 0 && map.shape.height > 1);
}

struct KernelFeature {
  const char* name;
  bool (*applies)(OpKind);
  bool (*holds)(const KernelStep&);
};

constexpr bool any_kind(OpKind /*kind*/) { return true; }
constexpr bool slides(OpKind kind) { return !is_elementwise(kind) && kind != OpKind::ReduceSum; }
constexpr bool is_conv(OpKind kind) { return kind == OpKind::Conv; }

// clang-format off
constexpr std::array<KernelFeature, 19> kKernelFeatures = {{
    {"ifm-four-tiles", any_kind, [](const KernelStep& s) { return has_four_tiles(s.op.ifm); }},
    {"ofm-four-tiles", any_kind, [](const KernelStep& s) { return has_four_tiles(s.op.ofm); }},
    {"ifm-negative-stride", any_kind, [](const KernelStep& s) { return runs_backwards(s.op.ifm); }},
    {"ofm-negative-stride", any_kind, [](const KernelStep& s) { return runs_backwards(s.op.ofm); }},
    {"odd-block", any_kind, [](const KernelStep& s) { return s.op.block.width % 2 != 0 && s.op.block.width > 1; }},
    {"forced-range", any_kind, [](const KernelStep& s) { return s.op.activation.range.has_value(); }},
    {"padding", slides, [](const KernelStep& s) { return s.op.window.padded(); }},
    {"stride-3", slides, [](const KernelStep& s) { return s.op.window.stride_x == 3; }},
    {"sub-kernels", slides, [](const KernelStep& s) { return s.op.window.width > 8; }},
    {"40-bit-accumulator", slides, [](const KernelStep& s) { return s.op.accumulator_bits == 40; }},
    {"dilation", has_weights, [](const KernelStep& s) { return s.op.window.dilation_x == 2; }},
    {"small-sub-kernel", has_weights, [](const KernelStep& s) { return s.op.sub_kernel_extent == 4; }},
    {"9-bit-weights", has_weights, [](const KernelStep& s) { return std::ranges::max(s.weights[0]) > 127; }},
    {"fetched-weights", has_weights, [](const KernelStep& s) { return s.op.weights[0].region.index != 0; }},
    {"part-kernel", is_conv, [](const KernelStep& s) { return s.op.weight_order == WeightOrder::PartKernel; }},
    {"scalar", is_binary, [](const KernelStep& s) { return s.op.ifm2_scalar.has_value(); }},
    {"swapped", is_binary, [](const KernelStep& s) { return s.op.swap_operands; }},
    {"broadcast", is_binary, [](const KernelStep& s) { return s.op.reads_ifm2() && s.op.ifm2.shape != s.op.ofm.shape; }},
    {"in-place", is_elementwise, [](const KernelStep& s) {
       return s.op.ifm.region == s.op.ofm.region && s.op.ifm.tile_offsets == s.op.ofm.tile_offsets; }},
}};
// clang-format on

std::string describe_kernel(const KernelOperation& op) {
  std::string text = fmt::format("{} {}", to_string(op.kind), describe_map(op.ifm));
  if (op.reads_ifm2()) text += ", " + describe_map(op.ifm2);
  if (op.ifm2_scalar) text += fmt::format(", scalar {} zp={}", *op.ifm2_scalar, op.ifm2.zero_point);
  text += fmt::format("{} -> {};", op.swap_operands ? " swapped" : "", describe_map(op.ofm));
  if (!is_elementwise(op.kind)) {
    text += fmt::format(" {} acc={}", describe_window(op.window), op.accumulator_bits);
  }
  if (has_weights(op.kind)) {
    text += fmt::format(" {} sub-kernel={} cores={}",
                        op.weight_order == WeightOrder::PartKernel ? "part-kernel" : "depth-first",
                        op.sub_kernel_extent, op.cores);
  }
  if (const OperandScaling& s = op.operand_scaling;
      op.kind == OpKind::Add || op.kind == OpKind::Sub) {
    text += fmt::format(" {}({}>>{} {}, {})", name_from(kScalingNames, s.mode), s.a.multiplier,
                        s.a.shift, name_from(kRoundingNames, s.rounding), s.b);
  }
  if (op.ofm_scale)
    text += fmt::format(" scale={}>>{}", op.ofm_scale->multiplier, op.ofm_scale->shift);
  return text + fmt::format(" {} {}({} {}..{}) block={}x{}x{}",
                            name_from(kRoundingNames, op.rounding),
                            name_from(kFunctionNames, op.activation.function),
                            to_string(op.output_range()), op.activation.min, op.activation.max,
                            op.block.height, op.block.width, op.block.depth);
}

}  // namespace

std::vector<std::string> command_bins() {
  std::vector<std::string> bins = {"dma/to-shram",
                                   "dma/2d npu=ethos-u65",
                                   "dma/3d npu=ethos-u65",
                                   "dma/backwards npu=ethos-u65",
                                   "findings/accumulator-overflow",
                                   "findings/shift-out-of-range"};
  for (std::string& bin : Corners::all_bins("", 40)) bins.push_back(std::move(bin));
  for (const NpuConfig& config : NpuConfig::all()) bins.push_back("dma/npu=" + config.name());
  for (int index = 0; index <= static_cast<int>(OpKind::Shl); ++index) {
    const auto kind = static_cast<OpKind>(index);
    const auto add = [&](std::string_view key, std::span<const char* const> values) {
      for (const char* value : values)
        bins.push_back(fmt::format("{}/{}={}", to_string(kind), key, value));
    };
    const std::span<const char* const> types = kNpuTypeNames;
    add("ifm", takes_only_32_bits(kind) ? types.last(2) : types.first(has_weights(kind) ? 4 : 6));
    add("ofm", gives_only_32_bits(kind) ? types.last(2) : types);
    add("ifm-layout", kLayoutNames);
    add("ofm-layout", kLayoutNames);
    add("rounding", kRoundingNames);
    add("activation", std::array{"clamp", "table"});
    if (!gives_only_32_bits(kind)) add("activation", std::array{"tanh", "sigmoid"});
    if (!is_elementwise(kind)) add("upscale", kUpscaleNames);
    if (kind == OpKind::Add || kind == OpKind::Sub) add("operands", kScalingNames);
    for (const NpuConfig& config : NpuConfig::all()) add("npu", std::array{config.name().c_str()});
    for (const KernelFeature& feature : kKernelFeatures) {
      if (feature.applies(kind))
        bins.push_back(fmt::format("{}/{}", to_string(kind), feature.name));
    }
  }
  return bins;
}

void cover_step(const NpuConfig& config, const CommandStep& step, std::set<std::string>& bins) {
  if (const auto* dma = std::get_if<DmaOperation>(&step)) {
    bins.insert("dma/npu=" + config.name());
    if (dma->destination.shram) bins.insert("dma/to-shram");
    if (dma->rows > 1) bins.insert(fmt::format("dma/{}d npu=ethos-u65", dma->planes > 1 ? 3 : 2));
    if (dma->rows > 1 && dma->row_skip < 0) bins.insert("dma/backwards npu=ethos-u65");
    return;
  }
  const auto& kernel = std::get<KernelStep>(step);
  const KernelOperation& op = kernel.op;
  const auto add = [&](std::string_view key, std::string_view value) {
    bins.insert(fmt::format("{}/{}={}", to_string(op.kind), key, value));
  };
  add("ifm", to_string(op.ifm.type));
  add("ofm", to_string(op.ofm.type));
  add("ifm-layout", name_from(kLayoutNames, op.ifm.layout));
  add("ofm-layout", name_from(kLayoutNames, op.ofm.layout));
  add("rounding", name_from(kRoundingNames, op.rounding));
  add("activation", name_from(kFunctionNames, op.activation.function));
  add("upscale", name_from(kUpscaleNames, op.window.upscale));
  add("operands", name_from(kScalingNames, op.operand_scaling.mode));
  add("npu", config.name());
  for (const KernelFeature& feature : kKernelFeatures) {
    if (feature.applies(op.kind) && feature.holds(kernel)) {
      bins.insert(fmt::format("{}/{}", to_string(op.kind), feature.name));
    }
  }
}

std::string describe_step(const CommandStep& step) {
  const auto* dma = std::get_if<DmaOperation>(&step);
  if (dma == nullptr) return describe_kernel(std::get<KernelStep>(step).op);
  const auto side = [](const DmaSide& s) {
    return fmt::format("{}+{} {}D", s.shram ? "shram" : fmt::format("r{}", s.region.index),
                       s.offset, s.dimensions);
  };
  return fmt::format("dma {} -> {}; {}x{}x{} bytes, skips {} and {}", side(dma->source),
                     side(dma->destination), dma->planes, dma->rows, dma->bytes, dma->row_skip,
                     dma->plane_skip);
}

}  // namespace npusim::conformance
