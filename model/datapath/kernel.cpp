// The middle stages of a prepared operation, and access to single values between them.
#include <algorithm>
#include <tuple>
#include <type_traits>

#include "model/datapath/plan.h"
#include "model/datapath/window.h"

namespace npusim {
namespace {

// The vector loops leave what they cannot look up or interpolate as int32, in the partial sums.
template <typename Function>
void apply_to_partial_sums(const KernelPlan& plan, Block& block, const Function& function) {
  const auto* const values = block.partial_sums.data<std::int32_t>();
  const auto store_as = [&](auto* output) {
    BrickLayout(block.box).for_each([&](std::int64_t i, int, int, int) {
      output[i] = static_cast<std::remove_pointer_t<decltype(output)>>(function(values[i]));
    });
  };
  const int size = element_bytes(plan.op.ofm.type);
  if (size == 1) store_as(block.output.data<std::uint8_t>());
  if (size == 2) store_as(block.output.data<std::uint16_t>());
  if (size == 4) store_as(block.output.data<std::uint32_t>());
}

void finish_narrow(const KernelPlan& plan, std::span<const std::uint8_t> table, Block& block) {
  const KernelOperation& op = plan.op;
  const BrickLayout layout(block.box);
  const int per_brick = plan.brick_scales.size() > 1 ? 1 : 0;
  const bool wide_table = op.uses_table() && element_bytes(op.ofm.type) > 1;
  if (wide_table) block.partial_sums.reserve(layout.lanes() * sizeof(std::int32_t));
  plan.simd->finish[wide_table ? 2 : element_bytes(op.ofm.type) / 2](
      {.sums = block.accumulators.data<std::int32_t>(),
       .pixels = layout.pixels,
       .bricks = layout.bricks,
       .scales =
           plan.brick_scales.empty() ? nullptr : &plan.brick_scales[per_brick * layout.first_brick],
       .scale_step = per_brick,
       .zero_point = static_cast<std::int32_t>(plan.clamp.zero_point),
       .min = static_cast<std::int32_t>(std::max<std::int64_t>(plan.clamp.min, INT32_MIN)),
       .max = static_cast<std::int32_t>(std::min<std::int64_t>(plan.clamp.max, INT32_MAX)),
       .output = wide_table ? block.partial_sums.data() : block.output.data(),
       .plain_scales = plan.plain_scales,
       .last_lanes = layout.last_lanes()});
  if (wide_table) {
    apply_to_partial_sums(plan, block, TableReader(op, table));
  } else if (op.uses_table()) {
    plan.simd->look_up(table.data(), is_signed(op.output_range()) ? 0x80 : 0, block.output.data(),
                       layout.lanes());
  }
}

// Returns false if the block needs the scalar loop.
bool finish_wide_in_vectors(const KernelPlan& plan, std::span<const std::uint8_t> table,
                            Block& block) {
  if (plan.wide_scales.empty()) return false;
  const KernelOperation& op = plan.op;
  const BrickLayout layout(block.box);
  const int per_brick = plan.wide_scales.size() > 1 ? 1 : 0;
  const bool only_clamps = op.activation.function == Activation::Function::Clamp;
  const OutputClamp clamp = only_clamps ? plan.clamp : OutputClamp();
  if (!only_clamps) block.partial_sums.reserve(layout.lanes() * sizeof(std::int32_t));
  const bool done = plan.simd->finish_wide[only_clamps ? element_bytes(op.ofm.type) / 2 : 2](
      {.sums = block.accumulators.data<std::int64_t>(),
       .pixels = layout.pixels,
       .bricks = layout.bricks,
       .last_lanes = layout.last_lanes(),
       .scales = &plan.wide_scales[per_brick * layout.first_brick],
       .scale_step = per_brick,
       .multiplies = plan.wide_scales_multiply,
       .zero_point = clamp.zero_point,
       .min = clamp.min,
       .max = clamp.max,
       .output = only_clamps ? block.output.data() : block.partial_sums.data()});
  if (done && !only_clamps) {
    apply_to_partial_sums(
        plan, block, [&](std::int64_t value) { return activate(op, plan.clamp, table, value); });
  }
  return done;
}

void finish_wide(const KernelPlan& plan, std::span<const std::uint8_t> table, Block& block) {
  const KernelOperation& op = plan.op;
  const BrickLayout layout(block.box);
  const OutputClamp clamp = plan.clamp;
  const Rounding rounding = op.rounding;
  const int bit = first_rounding_bit(op);
  const int size = element_bytes(op.ofm.type);
  const auto* const sums = block.accumulators.data<std::int64_t>();
  std::uint8_t* const output = block.output.data();
  for (int c = block.box.c; c < block.box.c + block.box.depth; ++c) {
    const auto [bias, scale] = plan.output_scaling(c);
    std::int64_t i = layout.index(block.box.y, block.box.x, c);
    for (int pixel = 0; pixel < layout.pixels; ++pixel, i += kBrickDepth) {
      store_integer(output + i * size, size,
                    activate(op, clamp, table, rescale(sums[i] + bias, scale, rounding, bit)));
    }
  }
}

}  // namespace

void merge_undefined(std::optional<UndefinedResult>& lowest,
                     const std::optional<UndefinedResult>& other) {
  if (other && (!lowest || std::tie(other->y, other->x, other->c) <
                               std::tie(lowest->y, lowest->x, lowest->c))) {
    lowest = other;
  }
}

const KernelOperation& Kernel::operation() const { return plan_->op; }

bool Kernel::overlaps_input() const { return plan_->overlaps_input; }

std::span<const std::uint8_t> Kernel::chained_result() const {
  const FeatureMap& ofm = plan_->op.ofm;
  if (ofm.storage != MapStorage::Chain) return {};
  return {passed_on_->data(), static_cast<std::size_t>(ofm.stride_y * ofm.shape.height)};
}

void Kernel::accumulate(Block& block) const {
  const KernelOperation& op = plan_->op;
  if (is_elementwise(op.kind)) return apply_elementwise(*plan_, block);
  if (is_resize(op.kind)) return resample(*plan_, block);
  accumulate_window(*plan_, received_ ? received_->data<std::int64_t>() : nullptr, block);
  if (op.ofm.storage != MapStorage::None) return;
  const auto* const sums = block.accumulators.data<std::int64_t>();
  auto* const kept = passed_on_->data<std::int64_t>();
  BrickLayout(block.box).for_each([&](std::int64_t i, int y, int x, int c) {
    kept[(std::int64_t{y} * op.ofm.shape.width + x) * op.ofm.shape.depth + c] = sums[i];
  });
}

void Kernel::finish(Block& block) const {
  if (plan_->op.ofm.storage == MapStorage::None) return;
  if (plan_->narrow) return finish_narrow(*plan_, table(), block);
  if (!finish_wide_in_vectors(*plan_, table(), block)) finish_wide(*plan_, table(), block);
}

std::int64_t Kernel::window_value(const Block& block, int y, int x, int tap_y, int tap_x,
                                  int c) const {
  const WindowReader reader(*plan_, block);
  if (reader.cell(y, x, tap_y, tap_x) != WindowReader::Cell::Data) return 0;
  return reader.value(y, x, tap_y, tap_x, c);
}

int Kernel::weight(int c, int tap_y, int tap_x, int ifm_c) const {
  return plan_->weights->at(c, tap_y, tap_x, plan_->op.kind == OpKind::Conv ? ifm_c : 0);
}

std::int64_t Kernel::accumulator(const Block& block, int y, int x, int c) const {
  const std::int64_t i = BrickLayout(block.box).index(y, x, c);
  return plan_->narrow ? block.accumulators.data<std::int32_t>()[i]
                       : block.accumulators.data<std::int64_t>()[i];
}

void Kernel::set_accumulator(Block& block, int y, int x, int c, std::int64_t value) const {
  const int size = plan_->narrow ? 4 : 8;
  store_integer(block.accumulators.data() + BrickLayout(block.box).index(y, x, c) * size, size,
                value);
}

OutputScaling Kernel::output_scaling(int c) const { return plan_->output_scaling(c); }

std::span<const std::uint8_t> Kernel::table() const {
  return {table_, static_cast<std::size_t>(plan_->op.table_bytes())};
}

std::int64_t Kernel::output(const Block& block, int y, int x, int c) const {
  const DataType type = plan_->op.ofm.type;
  return load_integer(
      block.output.data() + BrickLayout(block.box).index(y, x, c) * element_bytes(type), type);
}

void Kernel::set_output(Block& block, int y, int x, int c, std::int64_t value) const {
  const int size = element_bytes(plan_->op.ofm.type);
  store_integer(block.output.data() + BrickLayout(block.box).index(y, x, c) * size, size, value);
}

}  // namespace npusim
