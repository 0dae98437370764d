#include "model/core/set_codec.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "model/core/validation.h"

namespace npusim::isa {
namespace {

// More registers that have the same codes in every family.
enum CommonCode : std::uint16_t {
  kPadTop = 0x100,
  kPadLeft,
  kPadRight,
  kPadBottom,
  kIfmUpscale = 0x107,
  kOfmWidth = 0x111,
  kOfmHeight,
  kOfmDepth,
  kBlockWidth = 0x115,
  kBlockHeight,
  kBlockDepth,
  kKernelWidth = 0x120,
  kKernelHeight,
  kKernelSteps,
  kClampMin = 0x126,
  kClampMax,
};

}  // namespace

void RegisterReader::reserved(std::uint16_t code, const Field& field) const {
  reject_command(fmt::format("NPU_{} has the reserved {} {}", commands_.find(code)->name,
                             field.name, number(code, field)));
}

void RegisterReader::precision(const MapCodes& codes, std::span<const DataType> types,
                               FeatureMap& map) const {
  const int size = choice(codes.precision, codes.size, static_cast<int>(types.size()) / 2 - 1);
  map.type = types[2 * size + number(codes.precision, field::kSigned)];
  map.zero_point = typed(codes.zero_point, map.type);
}

void RegisterReader::placement(const MapCodes& codes, FeatureMap& map) const {
  map.layout = choice(codes.precision, field::kLayout, Layout::Nhcwb16);
  map.region = region(codes.region);
  map.width0 = count(codes.width0);
  map.height0 = count(codes.width0 + 1);
  map.height1 = count(codes.width0 + 2);
  for (int tile = 0; tile < 4; ++tile) map.tile_offsets[tile] = address(codes.base0 + tile);
  map.stride_x = stride(codes.base0 + 4);
  map.stride_y = stride(codes.base0 + 5);
  map.stride_c = stride(codes.base0 + 6);
}

Shape3 RegisterReader::ofm_shape() const {
  return {count(kOfmHeight), count(kOfmWidth), count(kOfmDepth)};
}

Shape3 RegisterReader::broadcast_shape(std::uint16_t code, const Shape3& ofm) const {
  return {number(code, field::kBroadcastRows) ? 1 : ofm.height,
          number(code, field::kBroadcastColumns) ? 1 : ofm.width,
          number(code, field::kBroadcastChannels) ? 1 : ofm.depth};
}

void RegisterReader::window(KernelOperation& op) const {
  const auto bit = [&](const Field& which) { return number(kKernelSteps, which); };
  op.window = {.height = count(kKernelHeight),
               .width = count(kKernelWidth),
               .stride_y = 1 + bit(field::kStrideYLow) + 2 * bit(field::kStrideYHigh),
               .stride_x = 1 + bit(field::kStrideXLow) + 2 * bit(field::kStrideXHigh),
               .dilation_y = 1 + bit(field::kDilationY),
               .dilation_x = 1 + bit(field::kDilationX),
               .pad_top = number(kPadTop),
               .pad_left = number(kPadLeft),
               .pad_bottom = number(kPadBottom),
               .pad_right = number(kPadRight),
               .upscale = choice(kIfmUpscale, field::kUpscale, Upscale::Zeros)};
  op.weight_order = static_cast<WeightOrder>(bit(field::kWeightOrder));
  op.sub_kernel_extent = bit(field::kSmallSubKernel) ? 4 : 8;
}

std::int64_t RegisterWriter::fitting(std::string_view what, std::int64_t value, std::int64_t low,
                                     std::int64_t high) {
  if (value < low || value > high) {
    throw Error(fmt::format("{} is {}, but its register holds {} to {}", what, value, low, high));
  }
  return value;
}

std::uint64_t RegisterWriter::mode_of(OpKind kind, std::span<const OpKind> kinds) const {
  const auto found = std::ranges::find(kinds, kind);
  if (found == kinds.end()) refuse(fmt::format("operation {}", to_string(kind)));
  return found - kinds.begin();
}

void RegisterWriter::refuse(std::string_view what) const {
  throw Error(fmt::format("{} has no {}", config_.name(), what));
}

std::string_view RegisterWriter::name_of(std::uint16_t code) const {
  const std::string_view full = commands_.find(code)->name;
  return full.substr(full.find('_') + 1);
}

void RegisterWriter::set_number(std::uint16_t code, std::int64_t value) {
  const auto most = static_cast<std::int64_t>(commands_.find(code)->fields.front().mask());
  set(code, fitting(name_of(code), value, 0, most));
}

void RegisterWriter::set_region(std::uint16_t code, const Region& region) {
  if (region.custom_dma && custom_dma_.mask() == 0) refuse("custom DMA");
  set(code, fitting(name_of(code), region.index, 0, kRegionCount - 1) |
                custom_dma_.put(region.custom_dma));
}

void RegisterWriter::set_count(std::uint16_t code, int count) {
  std::string_view what = name_of(code);
  what.remove_suffix(std::string_view("_M1").size());
  const auto most = static_cast<std::int64_t>(commands_.find(code)->fields.front().mask()) + 1;
  set(code, fitting(what, count, 1, most) - 1);
}

void RegisterWriter::set_address(std::uint16_t code, std::uint64_t value) {
  set(code, fitting(name_of(code), static_cast<std::int64_t>(value), 0, address_end() - 1));
}

void RegisterWriter::set_stride(std::uint16_t code, std::int64_t value) {
  const std::int64_t half = address_end() / 2;
  set(code, fitting(name_of(code), value, -half, half - 1) & (address_end() - 1));
}

void RegisterWriter::set_typed(std::uint16_t code, int value, DataType type) {
  const int low = is_signed(type) ? INT16_MIN : 0;
  set(code, fitting(name_of(code), value, low, low + UINT16_MAX) & UINT16_MAX);
}

void RegisterWriter::set_precision(const MapCodes& codes, std::span<const DataType> types,
                                   const FeatureMap& map, std::uint64_t more) {
  if (std::ranges::count(types, map.type) == 0) {
    throw Error(fmt::format("the {} cannot be {}", codes.name, to_string(map.type)));
  }
  const auto size = static_cast<unsigned>(element_bytes(map.type));
  set(codes.precision, more | field::kSigned.put(is_signed(map.type)) |
                           codes.size.put(std::countr_zero(size)) |
                           put_choice(field::kLayout, map.layout));
  set_typed(codes.zero_point, map.zero_point, map.type);
}

void RegisterWriter::set_placement(const MapCodes& codes, const FeatureMap& map) {
  set_region(codes.region, map.region);
  for (int tile = 0; tile < 4; ++tile) set_address(codes.base0 + tile, map.tile_offsets[tile]);
  set_count(codes.width0, map.width0);
  set_count(codes.width0 + 1, map.height0);
  set_count(codes.width0 + 2, map.height1);
  set_stride(codes.base0 + 4, map.stride_x);
  set_stride(codes.base0 + 5, map.stride_y);
  set_stride(codes.base0 + 6, map.stride_c);
}

void RegisterWriter::set_ofm_shape(const Shape3& shape) {
  set_count(kOfmHeight, shape.height);
  set_count(kOfmWidth, shape.width);
  set_count(kOfmDepth, shape.depth);
}

void RegisterWriter::set_block(const Shape3& block) {
  set_count(kBlockHeight, block.height);
  set_count(kBlockWidth, block.width);
  set_count(kBlockDepth, block.depth);
}

void RegisterWriter::set_clamp(const KernelOperation& op) {
  const DataType range = op.output_range();
  const std::int64_t low = std::max<std::int64_t>(min_value(range), INT16_MIN);
  const std::int64_t high = std::min(max_value(range), low + UINT16_MAX);
  set(kClampMin, std::clamp<std::int64_t>(op.activation.min, low, high) & UINT16_MAX);
  set(kClampMax, std::clamp<std::int64_t>(op.activation.max, low, high) & UINT16_MAX);
}

void RegisterWriter::set_window(const KernelOperation& op) {
  const Window& window = op.window;
  set_number(kPadTop, window.pad_top);
  set_number(kPadLeft, window.pad_left);
  set_number(kPadBottom, window.pad_bottom);
  set_number(kPadRight, window.pad_right);
  set_count(kKernelHeight, window.height);
  set_count(kKernelWidth, window.width);
  const std::uint64_t x = fitting("the stride in x", window.stride_x, 1, 4) - 1;
  const std::uint64_t y = fitting("the stride in y", window.stride_y, 1, 4) - 1;
  if (op.sub_kernel_extent != 4 && op.sub_kernel_extent != 8) {
    throw Error(fmt::format("the sub-kernel extent is 4 or 8, not {}", op.sub_kernel_extent));
  }
  set(kKernelSteps,
      field::kStrideXLow.put(x) | field::kStrideXHigh.put(x >> 1) | field::kStrideYLow.put(y) |
          field::kStrideYHigh.put(y >> 1) | put_choice(field::kWeightOrder, op.weight_order) |
          field::kDilationX.put(fitting("the dilation in x", window.dilation_x, 1, 2) - 1) |
          field::kDilationY.put(fitting("the dilation in y", window.dilation_y, 1, 2) - 1) |
          field::kSmallSubKernel.put(op.sub_kernel_extent == 4));
}

std::uint64_t RegisterWriter::broadcast_bits(std::string_view name, const Shape3& operand,
                                             const Shape3& ofm) {
  const auto broadcasts = [&](int Shape3::*axis) {
    if (operand.*axis != 1 && operand.*axis != ofm.*axis) {
      throw Error(fmt::format("an {} axis of size {} does not broadcast to the OFM's {}", name,
                              operand.*axis, ofm.*axis));
    }
    return operand.*axis != ofm.*axis;
  };
  return field::kBroadcastRows.put(broadcasts(&Shape3::height)) |
         field::kBroadcastColumns.put(broadcasts(&Shape3::width)) |
         field::kBroadcastChannels.put(broadcasts(&Shape3::depth));
}

}  // namespace npusim::isa
