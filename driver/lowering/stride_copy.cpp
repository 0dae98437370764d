// Plans work on views of any strides: a run that is dense on all sides is the depth, two more
// dimensions are the height and width, and the rest become further operations.
#include <algorithm>

#include "driver/lowering/loop_nest.h"
#include "driver/lowering/steps.h"
#include "driver/shapes/geometry.h"
#include "model/base/unaligned.h"
#include "model/core/family.h"

namespace npusim::driver::lowering {
namespace {

constexpr std::int64_t kConstantRun = 64;

// NHWC has no channel stride, so channels must be adjacent, or broadcast in the IFM2.
bool can_be_depth(const Loop& loop, const std::vector<Operand>& operands) {
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const bool broadcast = i == kIfm2 && loop.strides[i] == 0;
    if (!broadcast && loop.strides[i] != element_bytes(operands[i].type)) return false;
  }
  return true;
}

void add_plane(const Target& target, Task& task, const std::vector<Operand>& operands,
               const Plane& plane, const Loop& depth) {
  KernelOperation& op = task.operation;
  plane.place(op.ofm, kOfm, operands[kOfm], depth.count);
  plane.place(op.ifm, kIfm, operands[kIfm], depth.count);
  if (op.ifm2_scalar) op.ifm2.type = op.ifm.type;
  if (op.reads_ifm2()) {
    plane.place(op.ifm2, kIfm2, operands[kIfm2], depth.strides[kIfm2] == 0 ? 1 : depth.count);
  }
  target.sink.add(task);
}

// A nest that is a feature map already keeps its height, width and depth, so that its neighbours
// in a graph see the same blocks.
bool add_as_it_is(const Target& target, Task& task, const std::vector<Operand>& operands,
                  LoopNest nest) {
  nest.loops.insert(nest.loops.begin(), 3, Loop());
  const auto map = nest.loops.end() - 3;
  const auto is_long = [](const Loop& loop) { return loop.count > 1; };
  const auto runs_backward = [](const Loop& loop) { return loop.strides[kIfm] < 0; };
  if (std::any_of(nest.loops.begin(), map, is_long) || !is_long(map[2]) ||
      !can_be_depth(map[2], operands) || std::ranges::any_of(nest.loops, runs_backward)) {
    return false;
  }
  add_plane(target, task, operands, {map[0], map[1], nest.offsets}, map[2]);
  return true;
}

void add_nest(const Target& target, Task& task, const std::vector<Operand>& operands,
              LoopNest nest) {
  if (add_as_it_is(target, task, operands, nest)) return;
  nest.simplify();
  const Loop depth =
      nest.take([&](const Loop& loop) { return can_be_depth(loop, operands); }).value_or(Loop());
  for_each_plane(std::move(nest),
                 [&](const Plane& plane) { add_plane(target, task, operands, plane, depth); });
}

// Copies as much of a dense run by DMA as its alignment allows, and leaves the rest in the nest.
// Returns whether anything is left.
bool copy_run_by_dma(const Target& target, const std::vector<Operand>& operands, LoopNest& nest) {
  LoopNest run = nest;
  run.simplify();
  if (run.loops.size() != 1 || !can_be_depth(run.loops[0], operands)) return true;
  const std::int64_t alignment = facts_of(target.sink.config()).dma_alignment;
  const std::int64_t size = element_bytes(operands[kOfm].type);
  const std::int64_t bytes = run.loops[0].count * size / alignment * alignment;
  if (bytes == 0 || run.offsets[kOfm] % alignment != 0 || run.offsets[kIfm] % alignment != 0) {
    return true;
  }
  const auto side = [&](OperandIndex index) {
    return DmaSide{.region = {operands[index].base.region},
                   .offset = static_cast<std::uint64_t>(run.offsets[index])};
  };
  target.sink.add(DmaOperation{
      .source = side(kIfm), .destination = side(kOfm), .bytes = static_cast<std::uint64_t>(bytes)});
  run.offsets[kOfm] += bytes;
  run.offsets[kIfm] += bytes;
  run.loops[0].count -= bytes / size;
  nest = std::move(run);
  return nest.loops[0].count > 0;
}

// Where the two sides are dense along different loops, an NPU that transposes its output reads one
// as its depth and writes the other as its depth. Returns whether that is the case.
bool copy_by_transposing(const Target& target, const Operand& output, const Operand& input,
                         LoopNest nest) {
  if (!facts_of(target.sink.config()).transposes) return false;
  const std::int64_t size = element_bytes(output.type);
  const auto dense_in = [&](OperandIndex side) {
    return [=](const Loop& loop) { return loop.strides[side] == size; };
  };
  nest.simplify();
  const std::optional<Loop> read = nest.take(dense_in(kIfm));
  if (!read || read->strides[kOfm] == size) return false;
  const std::optional<Loop> written = nest.take(dense_in(kOfm));
  if (!written) return false;
  const auto longest = std::ranges::max_element(nest.loops, {}, &Loop::count);
  const Loop rows = longest == nest.loops.end() ? Loop() : *longest;
  if (longest != nest.loops.end()) nest.loops.erase(longest);

  // Pools take at most 16 bits, so wider elements pass through the accumulators.
  Task task = plain_task(size == 4 ? OpKind::NoPool : OpKind::AveragePool);
  KernelOperation& op = task.operation;
  if (size == 4) op.accumulator_start = AccumulatorStart::Ifm2;
  FeatureMap& source = size == 4 ? op.ifm2 : op.ifm;
  op.ofm.axis_order = AxisOrder::Ycx;
  for_each_point(nest, [&](const PerOperand& offsets) {
    Plane{rows, *written, offsets}.place(source, kIfm, input, read->count);
    source.type = output.type;
    Plane{rows, *read, offsets}.place(op.ofm, kOfm, output, written->count);
    op.ofm.shape = source.shape;
    target.sink.add(task);
  });
  return true;
}

// Moves the low bytes of each element. Pools take at most 16 bits, so int32 goes as pairs.
void copy_bits(const Target& target, const Operand& output, const Operand& input) {
  std::vector<Operand> operands = {output,
                                   viewed(input, broadcast_to(input.geometry, output.shape()))};
  std::vector<LoopNest> nests = nests_of(operands);
  const bool in_pairs = output.type == DataType::Int32;
  for (Operand& operand : operands) operand.type = in_pairs ? DataType::Int16 : output.type;
  Task task = plain_task(OpKind::AveragePool);
  for (LoopNest& nest : nests) {
    if (copy_by_transposing(target, output, input, nest)) continue;
    if (in_pairs) nest.loops.push_back({2, {2, 2, 0}});
    if (copy_run_by_dma(target, operands, nest)) add_nest(target, task, operands, std::move(nest));
  }
}

// One short run of the value, repeated by strides of 0 along whichever dimension is dense.
Operand constant_like(const Target& target, const Operand& output, std::int64_t value) {
  const Geometry& like = output.geometry;
  Geometry geometry = {like.shape, Shape(like.shape.size()), 0, like.blocking};
  for (int dim = 0; dim < rank_of(like.shape) && !geometry.blocking; ++dim) {
    if (like.strides[dim] == 1 && like.shape[dim] > 1) geometry.blocking = {dim, kConstantRun};
  }
  const int size = element_bytes(output.type);
  std::vector<std::uint8_t> run((geometry.blocking ? geometry.blocking->size : 1) * size);
  for (std::size_t at = 0; at < run.size(); at += size) store_integer(&run[at], size, value);
  const RegionSpan constant = target.sink.add_constant(run);
  return {{constant.region.index, constant.offset}, output.type, std::move(geometry)};
}

Operand flat_if_dense(const Operand& operand) {
  if (!is_dense(operand.geometry)) return operand;
  return viewed(operand, {{element_count(operand.shape())}, {1}, operand.geometry.offset});
}

}  // namespace

void pointwise(const Target& target, Task task, const Operand& output,
               std::vector<Operand> inputs) {
  // Only the IFM2 broadcasts, so it is the smaller operand.
  if (inputs.size() == 2 && element_count(inputs[0].shape()) < element_count(inputs[1].shape())) {
    std::swap(inputs[0], inputs[1]);
    std::swap(task.operation.ifm.zero_point, task.operation.ifm2.zero_point);
    task.operation.swap_operands = true;
  }
  for (Operand& input : inputs) input.geometry = broadcast_to(input.geometry, output.shape());
  inputs.insert(inputs.begin(), output);
  for (LoopNest& nest : nests_of(inputs)) add_nest(target, task, inputs, std::move(nest));
}

void pointwise_constant(const Target& target, Task task, const Operand& output,
                        std::int64_t value) {
  const Operand flat = flat_if_dense(output);
  pointwise(target, std::move(task), flat, {constant_like(target, flat, value)});
}

void copy(const Target& target, const Operand& output, const Operand& input) {
  if (element_bytes(output.type) <= element_bytes(input.type)) {
    return copy_bits(target, output, input);
  }
  Task widening = plain_task(output.type == DataType::Int32 ? OpKind::Add : OpKind::AveragePool);
  if (output.type == DataType::Int32) widening.operation.ifm2_scalar = 0;
  pointwise(target, std::move(widening), output, {input});
}

void fill(const Target& target, const Operand& output, std::int64_t value) {
  if (element_count(output.shape()) == 0) return;
  const Operand flat = flat_if_dense(output);
  copy_bits(target, flat, constant_like(target, flat, value));
}

void pad(const Target& target, const Operand& output, const Operand& input, const Shape& before,
         std::int64_t value) {
  target.write_through(output, !output.geometry.blocking, [&](Operand inside) {
    for (int dim = 0; dim < rank_of(input.shape()); ++dim) {
      const std::int64_t end = before[dim] + input.shape()[dim];
      const Geometry& outer = inside.geometry;
      fill(target, viewed(inside, sliced(outer, dim, 0, before[dim])), value);
      fill(target, viewed(inside, sliced(outer, dim, end, outer.shape[dim] - end)), value);
      inside.geometry = sliced(outer, dim, before[dim], input.shape()[dim]);
    }
    copy(target, inside, input);
  });
}

void lower_copy(const Target& target, const Call& /*call*/, Inputs inputs, const Operand& output) {
  copy(target, output, inputs[0]);
}

void lower_fill(const Target& target, const Call& call, Inputs /*inputs*/, const Operand& output) {
  fill(target, output, call.fill);
}

void lower_pad(const Target& target, const Call& call, Inputs inputs, const Operand& output) {
  pad(target, output, inputs[0], call.pad_before, call.fill);
}

}  // namespace npusim::driver::lowering
