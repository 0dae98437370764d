// Convolutions, matrix products and pools, alone or on kept accumulators. No sum overflows.
#include <algorithm>

#include "conformance/fuzz/commands/u85/program.h"
#include "model/base/integers.h"

namespace npusim::conformance::u85 {
namespace {

// Three sums of so many 8-bit products fit 32 bits beside a start below 2^30.
constexpr int kMostProducts = 4000;
// Its 48-bit accumulators fit one block on every configuration.
constexpr Shape3 kLargestKeptShape = {4, 4, 32};

class AccumulatingMaker {
 public:
  // `first` is the operation whose accumulators this one goes on with.
  AccumulatingMaker(Program& program, Choices& choices, Group& group, Kind kind,
                    const Operation* first, bool shares)
      : program_(program),
        choices_(choices),
        draft_(program, choices, group, kind),
        op_(draft_.op()),
        first_(first),
        shares_(shares) {}

  Operation add(Storage output) {
    const bool deep = op_.kind == Kind::Conv && !shares_ && choices_.chance(4);
    deep ? choose_deep_input() : choose_input();
    if (first_ != nullptr) {
      op_.start = Start::Keep;
      op_.micro_block = first_->micro_block;
      op_.block = first_->block;
    } else {
      if (!deep) choose_start();
      draft_.choose_block(shares_);
    }
    if (has_filter(op_.kind)) choose_weights(op_, choices_, deep);
    return draft_.finish(output);
  }

 private:
  void choose_deep_input() {
    const Shape3 shape = deep_window(choices_);
    const FarValues far = far_values(choices_, DataType::Int16);
    op_.ifm = draft_.fixed_input(DataType::Int16, shape, far.values);
    op_.ifm.map.zero_point = far.zero_point;
    op_.window = {shape.height, shape.width};
    op_.shape = {1, 1, choices_.number(2, 4)};
    op_.accumulator_bits = 48;
    op_.micro_block = program_.hardware().micro_blocks.back();
  }

  // Also chooses the accumulator's width.
  DataType choose_type(const std::optional<PlacedMap>& earlier) {
    const DataType type = earlier ? earlier->map.type : draft_.any_input_type();
    const bool multiplies = op_.kind <= Kind::MatrixProduct;
    const bool needs_48 = multiplies && element_bytes(type) == 2;
    const bool may_have_48 = op_.kind != Kind::ReduceSum && op_.kind != Kind::ArgMax;
    const bool wide =
        needs_48 || (may_have_48 && choices_.chance(op_.kind == Kind::NonePool ? 50 : 20));
    op_.accumulator_bits = first_ != nullptr ? first_->accumulator_bits : (wide ? 48 : 32);
    return op_.kind == Kind::NonePool || (needs_48 && op_.accumulator_bits == 32) ? DataType::Int8
                                                                                  : type;
  }

  // Returns how many inputs the axis has.
  int fit_axis(RandomAxis& axis, int outputs) {
    axis.outputs = outputs;
    const int span = (outputs - 1) * axis.stride + axis.kernel;
    axis.after = std::min(axis.after, span - axis.before - 1);
    // A window of padding alone must leave the kept maximum as it is.
    if (first_ != nullptr && op_.kind == Kind::MaxPool && outputs > 1 && choices_.chance(20)) {
      axis.before = axis.kernel;
      axis.after = 0;
    }
    return ceil_div(span - axis.before - axis.after, op_.window.upscale == Upscale::None ? 1 : 2);
  }

  // Sets the window and the result's height and width, and returns the IFM's.
  Shape3 choose_window(const Shape3& near) {
    const bool pointwise = op_.kind == Kind::MatrixProduct || op_.kind == Kind::ReduceSum ||
                           op_.kind == Kind::NonePool || choices_.chance(20);
    if (has_filter(op_.kind) && near.elements() < 4000 && choices_.chance(15)) {
      op_.window.upscale = Upscale::Zeros;
    }
    const int factor = op_.window.upscale == Upscale::None ? 1 : 2;
    const bool padded = choices_.chance(55) && !pointwise && op_.kind != Kind::ArgMax;
    const int most_taps =
        pointwise ? 1 : (near.elements() > 4000 ? 3 : (op_.kind == Kind::AveragePool ? 8 : 12));
    const bool dilated = has_filter(op_.kind);
    RandomAxis y = random_axis(choices_, near.height * factor,
                               op_.kind == Kind::ArgMax ? 1 : most_taps, dilated, padded);
    RandomAxis x = random_axis(choices_, near.width * factor, most_taps, dilated, padded);
    // Few inputs are wide enough for a second sub-kernel by chance.
    if (choices_.chance(6) && most_taps == 12) x.kernel = std::max(x.kernel, 9);
    if (op_.kind == Kind::MatrixProduct || op_.kind == Kind::NonePool) y.stride = x.stride = 1;
    const auto outputs = [&](const RandomAxis& axis, int Shape3::*side) {
      if (first_ != nullptr) return first_->shape.*side;
      return shares_ ? std::min(axis.outputs, kLargestKeptShape.*side) : axis.outputs;
    };
    const Shape3 input = {
        fit_axis(y, op_.kind == Kind::MatrixProduct ? 1 : outputs(y, &Shape3::height)),
        fit_axis(x, outputs(x, &Shape3::width))};
    op_.window = {y.kernel, x.kernel, y.stride, x.stride, y.dilation,        x.dilation,
                  y.before, x.before, y.after,  x.after,  op_.window.upscale};
    op_.shape = {y.outputs, x.outputs, 1};
    return input;
  }

  void choose_input() {
    const std::optional<PlacedMap> earlier = draft_.earlier_input();
    const DataType type = choose_type(earlier);
    const Shape3 near = earlier ? earlier->map.shape : draft_.any_shape();
    Shape3 input = choose_window(near);
    const int taps = op_.window.taps_y() * op_.window.taps_x();
    input.depth = std::min(near.depth, kMostProducts / taps);
    int& depth = op_.shape.depth;
    depth = op_.kind == Kind::ReduceSum ? 1 : input.depth;
    if (op_.kind == Kind::Conv || op_.kind == Kind::MatrixProduct) {
      const int pixels = std::max(op_.shape.height * op_.shape.width, 16);
      const std::int64_t budget = choices_.chance(5) ? 4'000'000 : 400'000;
      depth = static_cast<int>(std::clamp<std::int64_t>(
          budget / (std::int64_t{input.depth} * taps * pixels), 1, choices_.size(36, 160)));
    }
    if (shares_)
      depth = first_ != nullptr ? first_->shape.depth : std::min(depth, kLargestKeptShape.depth);
    if (!sums_channels(op_.kind)) input.depth = depth;

    if (op_.kind == Kind::ReduceSum && type == DataType::Int32) {
      const std::int64_t most = INT32_MAX / input.depth;
      op_.ifm = draft_.fixed_input(type, input, {choices_, -most, most, 0});
    } else {
      op_.ifm = draft_.input(type, input, earlier);
    }
    if (op_.kind == Kind::MatrixProduct) {
      op_.ifm2 = draft_.input(type, {1, depth, input.depth}, draft_.earlier_input());
    }
  }

  void choose_start() {
    const bool may_preload = has_filter(op_.kind) || op_.kind == Kind::MaxPool;
    if (op_.kind != Kind::NonePool && !(may_preload && choices_.chance(15))) return;
    op_.start = Start::Ifm2;
    const DataType type = op_.accumulator_bits == 48 ? DataType::Int64 : DataType::Int32;
    if (type == DataType::Int32 && !has_filter(op_.kind)) {
      op_.ifm2 = draft_.input(type, op_.shape, program_.earlier_output());
      return;
    }
    const std::int64_t reach = std::int64_t{1}
                               << (op_.accumulator_bits - (has_filter(op_.kind) ? 2 : 1));
    op_.ifm2 = draft_.fixed_input(type, op_.shape, {choices_, -reach, reach - 1, 0});
  }

  Program& program_;
  Choices& choices_;
  Draft draft_;
  Operation& op_;
  const Operation* first_;
  bool shares_;  // its accumulators with other operations
};

}  // namespace

Operation add_accumulating(Program& program, Choices& choices, Group& group, Storage output) {
  if (output == Storage::Chain || !choices.chance(15)) {
    const Kind kind = choices.chance(35)
                          ? Kind::Conv
                          : static_cast<Kind>(choices.number(0, static_cast<int>(Kind::ArgMax)));
    return AccumulatingMaker(program, choices, group, kind, nullptr, false).add(output);
  }
  const Kind kind =
      choices.pick({Kind::Conv, Kind::Conv, Kind::Depthwise, Kind::MatrixProduct, Kind::MaxPool});
  const Operation first =
      AccumulatingMaker(program, choices, group, kind, nullptr, true).add(Storage::None);
  if (choices.chance(30)) {
    AccumulatingMaker(program, choices, group, kind, &first, true).add(Storage::None);
  }
  const Kind last = choices.chance(20) ? Kind::NonePool : kind;
  return AccumulatingMaker(program, choices, group, last, &first, true).add(output);
}

}  // namespace npusim::conformance::u85
