// Commands in words.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/model/stream.h>

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

namespace npusim {
namespace {

// The names go in the order of the enumeration.
template <typename Enum>
std::string_view word_for(Enum value, std::initializer_list<std::string_view> names) {
  const auto index = static_cast<std::size_t>(value);
  return index < names.size() ? names.begin()[index] : "?";
}

std::string extent_words(const Shape3& shape) {
  return fmt::format("{}x{}x{}", shape.height, shape.width, shape.depth);
}

std::string scale_words(Scale scale, Rounding rounding) {
  return fmt::format("{} / 2^{}, {} rounding", scale.multiplier, scale.shift,
                     word_for(rounding, {"double", "truncate", "natural", "double-up",
                                         "away-from-zero", "floor"}));
}

std::string input_words(const FeatureMap& map, std::optional<int> scalar) {
  if (!scalar) return to_string(map);
  return fmt::format("the {} scalar {}, zero point {}", to_string(map.type), *scalar,
                     map.zero_point);
}

std::string window_words(const Window& window) {
  std::string text = fmt::format("{}x{} taps, stride {}x{}", window.taps_y(), window.taps_x(),
                                 window.stride_y, window.stride_x);
  if (window.dilation_y != 1 || window.dilation_x != 1) {
    text += fmt::format(", dilation {}x{}", window.dilation_y, window.dilation_x);
  }
  if (window.padded()) {
    text += fmt::format(", pads top {} left {} bottom {} right {}", window.pad_top, window.pad_left,
                        window.pad_bottom, window.pad_right);
  }
  if (window.upscale == Upscale::None) return text;
  return text +
         (window.upscale == Upscale::Nearest ? ", upscaled by repeats" : ", upscaled by zeros");
}

std::string operand_scaling_words(const OperandScaling& scaling) {
  switch (scaling.mode) {
    case OperandScaling::Mode::Multiply:
      return fmt::format("A times {}, B times {}", scaling.a.multiplier, scaling.b);
    case OperandScaling::Mode::RescaleA:
      return "A by " + scale_words(scaling.a, scaling.rounding);
    case OperandScaling::Mode::RescaleB:
      return "B by " + scale_words(scaling.a, scaling.rounding);
    case OperandScaling::Mode::Each:
      break;
  }
  return fmt::format("ifm by {}; ifm2 by {}",
                     scale_words(scaling.each[0].scale, scaling.each[0].rounding),
                     scale_words(scaling.each[1].scale, scaling.each[1].rounding));
}

std::string activation_words(const KernelOperation& op) {
  const Activation& activation = op.activation;
  const DataType range = op.output_range();
  std::string text =
      activation.overflow == Activation::Overflow::Wrap ? "wraps"
      : activation.overflow == Activation::Overflow::Saturate && element_bytes(range) == 4
          ? "saturates"
          : fmt::format("clamp {} to {}", std::max<std::int64_t>(activation.min, min_value(range)),
                        std::min<std::int64_t>(activation.max, max_value(range)));
  if (activation.function == Activation::Function::Clamp) return text;
  return fmt::format("{}, {}", text,
                     word_for(activation.function, {"clamp", "tanh", "sigmoid", "table",
                                                    "tanh from a table", "sigmoid from a table"}));
}

std::string side_words(const DmaSide& side) {
  const std::string place =
      side.shram ? "on-chip memory" : fmt::format("region {}", side.region.index);
  return fmt::format("{} + {:#x}{}", place, side.offset, side.indexed ? ", indexed" : "");
}

struct CommandWords {
  std::string operator()(const KernelOperation& op) const {
    std::string text(to_string(op.kind));
    const auto add = [&](std::string_view label, std::string_view words) {
      text += fmt::format("\n  {:<9}{}", label, words);
    };
    if (op.kind != OpKind::NoPool) add("ifm", input_words(op.ifm, op.ifm_scalar));
    if (is_binary(op.kind) || op.has_ifm2_map()) add("ifm2", input_words(op.ifm2, op.ifm2_scalar));
    add("ofm", to_string(op.ofm));
    if (has_weights(op.kind) || is_pool(op.kind)) add("window", window_words(op.window));
    if (op.swap_operands) add("order", "A is ifm2, and B is ifm");
    if (op.operand_scaling != OperandScaling())
      add("operands", operand_scaling_words(op.operand_scaling));
    if (op.accumulator_start != AccumulatorStart::Zero) {
      add("start",
          op.accumulator_start == AccumulatorStart::Kept ? "the kept accumulators" : "ifm2");
    }
    if (op.ofm_scale) add("scale", scale_words(*op.ofm_scale, op.rounding));
    add("output", activation_words(op));
    if (op.block != Shape3()) {
      add("block", fmt::format("{}, BLOCKDEP {}", extent_words(op.block), op.block_dependency));
    }
    return text;
  }

  std::string operator()(const DmaOperation& dma) const {
    const std::string runs =
        dma.rows == 1 && dma.planes == 1
            ? ""
            : fmt::format("{} plane(s) of {} row(s) of ", dma.planes, dma.rows);
    return fmt::format("dma of {}{} bytes\n  from     {}\n  to       {}", runs, dma.bytes,
                       side_words(dma.source), side_words(dma.destination));
  }

  std::string operator()(const Wait& wait) const {
    return fmt::format("{} until at most {} are unfinished", kind_name(wait), wait.outstanding);
  }

  std::string operator()(const Signal& signal) const {
    if (signal.kind != Signal::Kind::Branch) return std::string(kind_name(signal));
    return fmt::format("branch to {:#x}{}", signal.target,
                       signal.conditional ? " if the last result is odd" : "");
  }
};

}  // namespace

std::string to_string(const FeatureMap& map) {
  if (map.storage == MapStorage::None) return "none";
  std::string text = fmt::format("{} {}, zero point {}", to_string(map.type),
                                 extent_words(map.shape), map.zero_point);
  if (map.storage == MapStorage::Chain) return text + ", chained";
  text += fmt::format(", region {} + {:#x}, strides y {} x {}", map.region.index,
                      map.tile_offsets[0], map.stride_y, map.stride_x);
  if (map.layout == Layout::Nhcwb16) text += fmt::format(" brick {}", map.stride_c);
  const Shape3 stored = map.stored().shape;
  if (map.width0 < stored.width || map.height0 < stored.height) {
    text += fmt::format(", split at column {} and rows {} and {} into tiles at {:#x}", map.width0,
                        map.height0, map.height1, fmt::join(map.tile_offsets, " "));
  }
  if (map.axis_order != AxisOrder::Yxc) {
    text += fmt::format(", stored as {}",
                        word_for(map.axis_order, {"yxc", "xyc", "ycx", "xcy", "cyx", "cxy"}));
  }
  if (map.mirror != Mirror::None) {
    text += fmt::format(", {} reversed", word_for(map.mirror, {"", "y", "x", "c"}));
  }
  return text;
}

std::string to_string(const Command& command) { return std::visit(CommandWords(), command); }

}  // namespace npusim
