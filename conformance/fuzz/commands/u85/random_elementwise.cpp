// Elementwise operations, alone or in a chain, and resizes.
#include <algorithm>
#include <bit>

#include "conformance/fuzz/commands/u85/program.h"

namespace npusim::conformance::u85 {
namespace {

constexpr int kMostMemoryInputs = 3;  // of a whole chain

Kind any_elementwise_kind(Choices& choices, const std::optional<Operation>& chained_to) {
  std::vector<Kind> kinds = {Kind::Add, Kind::Add, Kind::Mul, Kind::Sub};
  for (auto index = static_cast<std::size_t>(Kind::LeakyRelu); index < kKinds.size(); ++index) {
    const int bytes =
        chained_to ? element_bytes(chained_to->ofm.map.type) : kKinds[index].least_bytes;
    if (bytes >= kKinds[index].least_bytes && bytes <= kKinds[index].most_bytes) {
      kinds.push_back(static_cast<Kind>(index));
    }
  }
  return choices.pick(kinds);
}

class ElementwiseMaker {
 public:
  ElementwiseMaker(Program& program, Choices& choices, Group& group, Kind kind)
      : choices_(choices), group_(group), draft_(program, choices, group, kind), op_(draft_.op()) {}

  Operation add(Storage output, const std::optional<Operation>& chained_to) {
    Operand main;
    if (chained_to) {
      op_.shape = chained_to->shape;
      op_.micro_block = chained_to->micro_block;
      op_.block = chained_to->block;
      main = {.map = chained_to->ofm.map, .storage = Storage::Chain};
      main.map.zero_point = zero_point_for(main.map.type);
    } else {
      const std::optional<PlacedMap> earlier = draft_.earlier_input();
      op_.shape = earlier ? earlier->map.shape : draft_.any_shape();
      main =
          draft_.input(earlier ? earlier->map.type : draft_.any_input_type(), op_.shape, earlier);
      draft_.choose_block(false);
    }
    op_.ifm = main;
    if (is_binary(op_.kind)) op_.ifm2 = other_operand(main.map.type);
    if (is_binary(op_.kind) && !restricts_b() && choices_.chance(35)) std::swap(op_.ifm, op_.ifm2);
    if (works_on_bits()) op_.ifm.map.zero_point = op_.ifm2.map.zero_point = 0;
    if (scales_operands(op_.kind) && element_bytes(main.map.type) < 4 && choices_.chance(70)) {
      op_.ifm.scaling = operand_scaling(main.map.type);
      // Unequal scales would make equal operands rare.
      op_.ifm2.scaling = compares(op_.kind) && choices_.chance(50) ? op_.ifm.scaling
                                                                   : operand_scaling(main.map.type);
    }
    return draft_.finish(output);
  }

 private:
  bool restricts_b() const { return shifts(op_.kind) || op_.kind == Kind::Div; }
  bool works_on_bits() const {
    return shifts(op_.kind) || op_.kind == Kind::Not || op_.kind >= Kind::And;
  }
  int zero_point_for(DataType type) {
    return element_bytes(type) == 4 ? 0 : random_register_value(choices_, type);
  }

  // A shift count is below the input's width, and a divisor is not 0.
  ValueSource b_values(DataType type) {
    if (shifts(op_.kind)) return {choices_, 0, 8 * element_bytes(type) - 1, 0};
    if (op_.kind != Kind::Div) return {choices_, min_value(type), max_value(type), 0};
    if (choices_.chance(50)) return {choices_, INT32_MIN, -1, 0};
    return {choices_, 1, INT32_MAX, 0};
  }

  Operand other_operand(DataType type) {
    if (choices_.chance(20) || group_.memory_inputs >= kMostMemoryInputs) {
      Random random = choices_.bulk();
      return {.map = {.type = type, .zero_point = zero_point_for(type)},
              .storage = Storage::None,
              .scalar = b_values(type).draw(random)};
    }
    Shape3 shape = op_.shape;
    for (int* extent : {&shape.height, &shape.width, &shape.depth}) {
      if (choices_.chance(20)) *extent = 1;
    }
    return restricts_b() ? draft_.fixed_input(type, shape, b_values(type))
                         : draft_.input(type, shape, draft_.earlier_input());
  }

  // The scaled operand stays below 2^30, so that a sum of two fits 32 bits.
  Scaling operand_scaling(DataType type) {
    const int bits = 8 * element_bytes(type);
    const ScaleSource scales(choices_);
    Random random = choices_.bulk();
    const int to_bits = op_.kind == Kind::LeakyRelu ? bits : choices_.number(bits, 28);
    Scaling scaling = narrowed(scales.draw(random, bits, to_bits), 31);
    const int multiplier_bits = std::bit_width(scaling.multiplier);
    scaling.shift = std::max(scaling.shift, bits + multiplier_bits - 30);
    scaling.double_rounding_offset = choices_.pick({0, 15, 20, choices_.number(0, 30)});
    scaling.mode = choices_.chance(15) ? Mode::Natural : Mode::DoubleSymmetric;
    return scaling;
  }

  Choices& choices_;
  Group& group_;
  Draft draft_;
  Operation& op_;
};

// Returns how many outputs it has: the last may lie just past the input's edge.
int choose_resize_axis(Choices& choices, int inputs, ResizeAxis& axis) {
  axis.n = choices.pick({1, 2, 4, 8, choices.number(1, 64), choices.number(1, 2048)});
  axis.step = choices.number((axis.n + 7) / 8, choices.chance(25) ? 4 * axis.n : axis.n);
  axis.offset = choices.pick({0, choices.number(-axis.n, axis.n - 1)});
  return std::clamp((inputs * axis.n - 1 - axis.offset) / axis.step + 1, 1, 24);
}

}  // namespace

Operation add_elementwise(Program& program, Choices& choices, Group& group, Storage output,
                          const std::optional<Operation>& chained_to) {
  const Kind kind = any_elementwise_kind(choices, chained_to);
  return ElementwiseMaker(program, choices, group, kind).add(output, chained_to);
}

void add_resize(Program& program, Choices& choices) {
  Group group;
  Draft draft(program, choices, group,
              choices.pick({Kind::Nearest, Kind::Bilinear, Kind::Bilinear, Kind::Replicate}));
  Operation& op = draft.op();
  const std::optional<PlacedMap> earlier = draft.earlier_input();
  Shape3 input = earlier ? earlier->map.shape : draft.any_shape();
  input.depth = std::min(input.depth, 40);
  if (op.kind == Kind::Replicate) input.height = input.width = 1;
  op.ifm = draft.input(earlier ? earlier->map.type : draft.any_input_type(), input, earlier);
  op.ifm.map.zero_point = 0;
  op.shape = {choose_resize_axis(choices, input.height, op.resize_y),
              choose_resize_axis(choices, input.width, op.resize_x), input.depth};
  op.micro_block = program.hardware().micro_blocks.back();
  op.block = {1, choices.number(1, 16), 16};
  draft.finish(Storage::Memory);
}

}  // namespace npusim::conformance::u85
