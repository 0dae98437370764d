#include <algorithm>
#include <utility>

#include "conformance/fuzz/commands/program.h"
#include "model/base/integers.h"
#include "model/core/geometry.h"
#include "model/u55/shram.h"
#include "model/weights/mlw_encoder.h"

namespace npusim::conformance {
namespace {

constexpr std::array kNarrowTypes = {DataType::Int8, DataType::UInt8, DataType::Int16,
                                     DataType::UInt16};
constexpr std::array kAllNpuTypes = {DataType::Int8,  DataType::Int8,  DataType::UInt8,
                                     DataType::Int16, DataType::Int16, DataType::UInt16,
                                     DataType::Int32, DataType::UInt32};

constexpr std::array kWideTypes = {DataType::Int32, DataType::Int32, DataType::UInt32};

class KernelMaker {
 public:
  KernelMaker(CommandProgram& program, Choices& choices)
      : program_(program), config_(program.config()), choices_(choices) {}

  void add() {
    op_.kind =
        choices_.chance(40)
            ? choices_.pick({OpKind::Conv, OpKind::Conv, OpKind::Depthwise, OpKind::AveragePool})
            : static_cast<OpKind>(choices_.number(0, static_cast<int>(OpKind::Shl)));
    deep_ = choices_.chance(3);
    if (deep_) op_.kind = OpKind::Conv;
    op_.swap_operands = is_binary(op_.kind) && choices_.chance(30);
    op_.rounding = choices_.pick({Rounding::Double, Rounding::Natural, Rounding::Truncate});
    op_.cores = choices_.chance(15) ? 1 : config_.cores;
    deep_ ? choose_deep_input() : choose_input();
    if (is_binary(op_.kind)) choose_second_input();
    choose_output();
    if (op_.kind == OpKind::Add || op_.kind == OpKind::Sub) choose_operand_scaling();
    if (!choose_block()) return;
    if (has_weights(op_.kind)) choose_weights();

    const ScalarNpu::Sums sums = program_.npu().sums(op_, step_.weights[0]);
    if (has_weights(op_.kind)) {
      place_filter(magnitude_bits(sums.values));
    } else {
      choose_global_scale(magnitude_bits(sums.values));
    }
    if (op_.uses_table()) load_table();
    program_.add(std::move(step_), output_, sums);
  }

 private:
  bool shifts() const { return op_.kind == OpKind::Shr || op_.kind == OpKind::Shl; }

  bool only_shifts_result() const {
    return is_elementwise(op_.kind) &&
           (element_bytes(op_.ifm.type) == 4 || element_bytes(op_.ofm.type) == 4);
  }

  int input_zero_point(DataType type) {
    const int any = random_register_value(choices_, type);
    return element_bytes(type) == 4 ? 0 : any;
  }

  // An earlier output as an input.
  std::optional<PlacedMap> earlier_output() {
    std::optional<PlacedMap> input = program_.earlier_output();
    if (input && element_bytes(input->map.type) == 4) input->map.zero_point = 0;
    return input;
  }

  // Counts above 31 must be reported.
  int largest_shift() { return choices_.chance(10) ? 70 : 31; }

  ValueSource operand_values(const FeatureMap& map, bool shift_count) {
    if (shift_count) return {choices_, 0, largest_shift(), 0};
    return {choices_, min_value(map.type), max_value(map.type), map.zero_point};
  }

  PlacedMap fresh_operand(DataType type, const Shape3& shape, bool shift_count) {
    const int zero_point = input_zero_point(type);
    PlacedMap input = program_.new_input(
        type, shape, operand_values({.type = type, .zero_point = zero_point}, shift_count));
    input.map.zero_point = zero_point;
    return input;
  }

  void choose_input() {
    const bool shift_count = shifts() && op_.swap_operands;
    std::optional<PlacedMap> input = earlier_output();
    const bool wide = input && element_bytes(input->map.type) == 4;
    if (shift_count || (wide ? has_weights(op_.kind) : takes_only_32_bits(op_.kind))) input.reset();
    const DataType type = has_weights(op_.kind)          ? choices_.pick(kNarrowTypes)
                          : takes_only_32_bits(op_.kind) ? choices_.pick(kWideTypes)
                                                         : choices_.pick(kAllNpuTypes);
    if (!input) input = fresh_operand(type, random_input_shape(choices_), shift_count);
    op_.ifm = input->map;
    busy_.push_back(input->place);
    op_.ofm.shape = op_.ifm.shape;
    if (!is_elementwise(op_.kind)) choose_window();
  }

  void choose_deep_input() {
    const Shape3 shape = deep_window(choices_);
    const DataType type = choices_.pick({DataType::Int16, DataType::UInt16});
    const FarValues far = far_values(choices_, type);
    const PlacedMap input = program_.new_input(type, shape, far.values);
    op_.ifm = input.map;
    op_.ifm.zero_point = far.zero_point;
    busy_.push_back(input.place);
    op_.window = {shape.height, shape.width};
    op_.ofm.shape = {1, 1, choices_.number(2, 4)};
    op_.accumulator_bits = 40;
  }

  void choose_window() {
    const Shape3 input = op_.ifm.shape;
    const Upscale upscale = choices_.chance(25) && input.elements() < 4000
                                ? choices_.pick({Upscale::Nearest, Upscale::Zeros})
                                : Upscale::None;
    const int factor = upscale == Upscale::None ? 1 : 2;
    const bool pointwise = op_.kind == OpKind::ReduceSum || choices_.chance(20);
    const bool padded = choices_.chance(55) && !pointwise;
    const int most_taps = pointwise ? 1 : (input.elements() > 4000 ? 3 : 12);
    const bool dilated = has_weights(op_.kind);
    const RandomAxis y = random_axis(choices_, input.height * factor, most_taps, dilated, padded);
    const RandomAxis x = random_axis(choices_, input.width * factor, most_taps, dilated, padded);
    op_.window = {y.kernel, x.kernel, y.stride, x.stride, y.dilation, x.dilation,
                  y.before, x.before, y.after,  x.after,  upscale};

    int depth = op_.kind == OpKind::ReduceSum ? 1 : input.depth;
    if (op_.kind == OpKind::Conv) {
      const std::int64_t weights =
          std::int64_t{input.depth} * op_.window.taps_y() * op_.window.taps_x();
      const std::int64_t budget = choices_.chance(5) ? 4'000'000 : 400'000;
      depth = static_cast<int>(std::clamp<std::int64_t>(
          budget / (weights * std::max(y.outputs * x.outputs, 16)), 1, choices_.size(36, 160)));
    }
    op_.ofm.shape = {y.outputs, x.outputs, depth};
    op_.ifm.shape = derive_ifm_shape(op_.kind, op_.ofm.shape, op_.window, input.depth);
    const int size = element_bytes(op_.ifm.type);
    op_.accumulator_bits = choices_.chance(size == 1 ? 15 : 80) ? 40 : 32;
    if (has_weights(op_.kind)) op_.sub_kernel_extent = choices_.chance(10) ? 4 : 8;
    if (op_.kind == OpKind::Conv) {
      op_.weight_order = choices_.pick({WeightOrder::DepthFirst, WeightOrder::PartKernel});
    }
  }

  void choose_second_input() {
    const bool shift_count = shifts() && !op_.swap_operands;
    const DataType type = op_.ifm.type;
    if (choices_.chance(20)) {
      op_.ifm2.type = type;
      op_.ifm2.zero_point = input_zero_point(type);
      op_.ifm2_scalar =
          shift_count ? choices_.number(0, largest_shift()) : random_register_value(choices_, type);
      return;
    }
    Shape3 shape = op_.ofm.shape;
    for (int* extent : {&shape.height, &shape.width, &shape.depth}) {
      if (choices_.chance(20)) *extent = 1;
    }
    std::optional<PlacedMap> input = earlier_output();
    if (!input || shift_count || input->map.type != type ||
        input->map.shape.height < shape.height || input->map.shape.width < shape.width ||
        input->map.shape.depth < shape.depth) {
      input = fresh_operand(type, shape, shift_count);
    }
    op_.ifm2 = input->map;
    op_.ifm2.shape = shape;
    busy_.push_back(input->place);
  }

  void choose_operand_scaling() {
    using Mode = OperandScaling::Mode;
    OperandScaling& scaling = op_.operand_scaling;
    if (only_shifts_result()) return;
    const int size = element_bytes(op_.ifm.type);
    scaling.mode = choices_.pick({Mode::Multiply, Mode::RescaleA, Mode::RescaleB});
    if (scaling.mode == Mode::Multiply) {
      const auto factor = [&] {
        const auto any = static_cast<std::uint32_t>(choices_.number(0, UINT16_MAX));
        return choices_.pick({1U, any, any >> 8, 1U << 14, 0xFFFFU});
      };
      scaling.a = {factor(), 0};
      scaling.b = factor();
      return;
    }
    // The rescaled operand is the smaller one, as in a real stream, or about as large.
    const ScaleSource scales(choices_);
    Random random = choices_.bulk();
    scaling.a = scales.draw(random, 0, (size == 1 ? 19 : 14) - choices_.number(0, 12));
    scaling.rounding = choices_.pick({Rounding::Double, Rounding::Natural, Rounding::Truncate});
  }

  void choose_output() {
    const DataType any =
        gives_only_32_bits(op_.kind) ? choices_.pick(kWideTypes) : choices_.pick(kAllNpuTypes);
    const bool pointwise = op_.ifm.shape == op_.ofm.shape && !has_weights(op_.kind) &&
                           op_.kind != OpKind::ReduceSum && op_.window == Window{};
    const auto spread = [](const FeatureMap& m) {
      return m.stride_x != 0 && m.stride_y != 0 && m.stride_c != 0;
    };
    if (choices_.chance(15) && pointwise && busy_.front().region != 0 && spread(op_.ifm) &&
        std::ranges::count(busy_, busy_.front()) == 1) {
      op_.ofm = op_.ifm;
      output_ = busy_.front();
    } else {
      const DataType type = choices_.chance(45) ? any : op_.ifm.type;
      const PlacedMap output = program_.new_output(type, op_.ofm.shape, busy_);
      op_.ofm = output.map;
      output_ = output.place;
    }
    choose_activation();
  }

  void choose_activation() {
    using Function = Activation::Function;
    Activation& activation = op_.activation;
    const DataType type = op_.ofm.type;
    const int style = choices_.number(0, 9);
    const DataType forced = choices_.pick({DataType::Int8, DataType::UInt8, DataType::Int16});
    if (style >= 8 && type != DataType::UInt16) {
      activation.function = Function::Table;
      if (element_bytes(type) == 4)
        activation.range = forced == DataType::UInt8 ? forced : DataType::Int8;
      activation.table = choices_.number(0, 8 - op_.table_bytes() / 256);
    } else if (style >= 5 && style < 8 && type == DataType::Int16) {
      activation.function = choices_.pick({Function::Tanh, Function::Sigmoid});
    } else if (style == 4 && element_bytes(type) > element_bytes(forced)) {
      activation.range = forced;
    }

    const DataType range = op_.output_range();
    op_.ofm.zero_point = random_register_value(
        choices_, is_signed(range) || is_signed(type) == is_signed(range) ? range : type);
    if (!is_signed(type)) op_.ofm.zero_point = std::max(op_.ofm.zero_point, 0);
    const int low = random_register_value(choices_, range);
    const int high = random_register_value(choices_, range);
    const bool narrowed = (choices_.chance(25) && low != high) || element_bytes(range) == 4;
    activation.min = narrowed ? std::min(low, high) : static_cast<int>(min_value(range));
    activation.max = narrowed ? std::max(low, high) : static_cast<int>(max_value(range));
    // A ReLU, or nearly one: the model has a shortcut for it.
    const int floor = op_.ofm.zero_point - choices_.pick({0, 0, 1, 3});
    if (choices_.chance(20) && floor > activation.min && floor < activation.max)
      activation.min = floor;
  }

  bool choose_block() {
    const Shape3& micro = config_.micro_block;
    const Shape3& ofm = op_.ofm.shape;
    const bool odd = choices_.chance(25);
    const auto extent = [&](int whole, int step, int most) {
      const int parts = choices_.pick({1, 1, 2, 3, 5, 9});
      return std::min(round_up(ceil_div(whole, parts), step), most);
    };
    op_.block = {
        extent(ofm.height, odd ? 1 : micro.height, npusim::u55::kMaxBlock.height),
        extent(ofm.width, odd ? 1 : micro.width, npusim::u55::kMaxBlock.width),
        extent(ofm.depth, micro.depth * (odd ? 1 : op_.cores), npusim::u55::kMaxBlock.depth)};
    for (;;) {
      if (const std::optional<ShramLayout> layout = npusim::u55::allocate_shram(config_, op_)) {
        op_.shram = *layout;
        return true;
      }
      Shape3& block = op_.block;
      const bool by_depth = block.depth > 8 * std::max(block.height, block.width);
      int& longest =
          by_depth ? block.depth : (block.height > block.width ? block.height : block.width);
      if (longest == 1) return false;
      longest = round_up(ceil_div(longest, 2), by_depth ? micro.depth : 1);
    }
  }

  void choose_weights() {
    if (deep_) {
      Random bulk = choices_.bulk();
      step_.weights.fill(aligned_weights(bulk, op_.ofm.shape.depth, op_.ifm.shape.elements()));
      changed_part_ = 1;  // so many weights are encoded once
      return;
    }
    const int largest = choices_.pick({127, 127, 255, 255, 128});
    const ValueSource values(choices_, largest == 128 ? -128 : -largest,
                             largest == 128 ? 127 : largest, 0);
    Random random = choices_.bulk();
    for (PlainWeights& weights : step_.weights) {
      weights.resize(std::size_t{1} * op_.ofm.shape.depth * op_.window.taps_y() *
                     op_.window.taps_x() * (op_.kind == OpKind::Conv ? op_.ifm.shape.depth : 1));
      for (std::int16_t& weight : weights) weight = static_cast<std::int16_t>(values.draw(random));
    }
    // A cache must notice when only one core's weights or records change.
    changed_part_ = choices_.number(-2, 2 * op_.cores - 1);
    const std::size_t per_channel = step_.weights[0].size() / op_.ofm.shape.depth;
    for (std::size_t i = 0; i < step_.weights[0].size(); ++i) {
      if (!changes(static_cast<int>(i / per_channel % op_.cores), false))
        step_.weights[1][i] = step_.weights[0][i];
    }
  }

  bool changes(int core, bool records) const {
    return changed_part_ < 0 || changed_part_ == 2 * core + records;
  }

  int output_bits() const {
    const bool curved = op_.activation.function == Activation::Function::Tanh ||
                        op_.activation.function == Activation::Function::Sigmoid;
    return curved ? 17 : 8 * element_bytes(op_.output_range()) - 1;
  }

  void choose_global_scale(int sum_bits) {
    const ScaleSource scales(choices_);
    Random random = choices_.bulk();
    if (!choices_.chance(85)) return;
    op_.ofm_scale = scales.draw(random, sum_bits, output_bits());
    if (op_.kind == OpKind::MaxPool || op_.kind == OpKind::Min || op_.kind == OpKind::Max ||
        takes_only_32_bits(op_.kind)) {
      op_.ofm_scale = Scale{};
    } else if (only_shifts_result()) {
      op_.ofm_scale->shift = std::clamp(sum_bits - output_bits() + choices_.number(0, 3), 0, 63);
      // A 32-bit MUL must ignore its multiplier.
      if (op_.kind != OpKind::Mul || element_bytes(op_.ifm.type) != 4)
        op_.ofm_scale->multiplier = 1;
    }
  }

  std::vector<std::uint8_t> scale_records(int channels, int sum_bits, int bias_bits,
                                          const ScaleSource& scales, Random& random) const {
    std::vector<std::uint8_t> bytes;
    const auto append = [&](std::int64_t value, int count) {
      for (int i = 0; i < count; ++i) bytes.push_back(static_cast<std::uint8_t>(value >> (8 * i)));
    };
    for (int channel = 0; channel < channels; ++channel) {
      const std::int64_t reach = std::int64_t{1} << bias_bits;
      const Scale scale = scales.draw(random, std::max(sum_bits, bias_bits), output_bits());
      append(random.between(-reach, reach - 1), 5);
      append(scale.multiplier, 4);
      append(scale.shift, 1);
    }
    bytes.resize(round_up(bytes.size(), 16));
    return bytes;
  }

  // Lays each core's records and weights into the constants, and sometimes has a DMA fetch them.
  void place_filter(int sum_bits) {
    const ScaleSource scales(choices_);
    const int bias_bits =
        std::min(choices_.pick({0, sum_bits, sum_bits, sum_bits / 2, 30, 31, 39}), 39);
    Random random = choices_.bulk();
    std::array<std::vector<std::uint8_t>, kCommandRounds> filters;
    for (int core = 0; core < op_.cores; ++core) {
      const int channels = (op_.ofm.shape.depth + op_.cores - 1 - core) / op_.cores;
      for (RegionSpan* span : {&op_.scales[core], &op_.weights[core]}) {
        span->offset = filters[0].size();
        const bool records = span == &op_.scales[core];
        std::vector<std::uint8_t> part;
        for (int round = 0; round < kCommandRounds; ++round) {
          if (round == 0 || changes(core, records)) {
            part =
                records
                    ? scale_records(channels, sum_bits, bias_bits, scales, random)
                    : encode_mlw(weights_in_stream_order(config_, op_, step_.weights[round], core));
          }
          filters[round].insert(filters[round].end(), part.begin(), part.end());
          span->bytes = std::max<std::uint64_t>(span->bytes, part.size());
        }
        // End marks fill the shorter weight stream.
        for (std::vector<std::uint8_t>& filter : filters)
          filter.resize(span->offset + span->bytes, 0xFF);
      }
    }

    Allotment place = program_.allot(std::ssize(filters[0]), false);
    for (int round = 0; round < kCommandRounds; ++round)
      program_.preload(place, round, filters[round]);
    if (choices_.chance(40)) {
      busy_.push_back(output_);
      const Allotment buffer = program_.allot_for_output(place.bytes, busy_);
      program_.add(DmaOperation{
          .source = side_at(place), .destination = side_at(buffer), .bytes = filters[0].size()});
      place = buffer;
    }
    for (int core = 0; core < op_.cores; ++core) {
      for (RegionSpan* span : {&op_.scales[core], &op_.weights[core]}) {
        span->region.index = place.region;
        span->offset += place.offset;
      }
    }
  }

  static DmaSide side_at(const Allotment& place) {
    return {{place.region}, false, static_cast<std::uint64_t>(place.offset)};
  }

  void load_table() {
    const Allotment place = program_.allot(op_.table_bytes(), false);
    Random random = choices_.bulk();
    for (int round = 0; op_.ofm.type == DataType::Int16 && round < kCommandRounds; ++round) {
      program_.preload(place, round, interpolation_pairs(random));
    }
    const auto address = static_cast<std::uint64_t>(config_.table_address(op_.activation.table));
    program_.add(DmaOperation{.source = side_at(place),
                              .destination = {.shram = true, .offset = address},
                              .bytes = static_cast<std::uint64_t>(place.bytes)});
  }

  CommandProgram& program_;
  const NpuConfig& config_;
  Choices& choices_;
  KernelStep step_;
  KernelOperation& op_ = step_.op;
  std::vector<Allotment> busy_;  // what the operation reads
  Allotment output_;
  bool deep_ = false;      // a convolution whose sums fill the accumulator
  int changed_part_ = -1;  // of the filter, in the second round; negative for all
};

}  // namespace

void add_random_kernel(CommandProgram& program, Choices& choices) {
  KernelMaker(program, choices).add();
}

}  // namespace npusim::conformance
