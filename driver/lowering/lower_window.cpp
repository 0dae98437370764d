// Convolutions, linear layers and pools.
#include <algorithm>

#include "driver/codegen/multiplier.h"
#include "driver/lowering/feature_map.h"
#include "driver/lowering/filter_cache.h"
#include "driver/lowering/loop_nest.h"
#include "driver/lowering/steps.h"
#include "driver/lowering/window_axis.h"
#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"

namespace npusim::driver::lowering {
namespace {

constexpr int kMaxConvDilation = 2;
constexpr int kMaxPaddedAverageSide = 8;
constexpr int kMaxInt16AverageCells = 32768;

enum NhwcDim { kBatchDim, kRowDim, kColumnDim, kChannelDim };

struct WindowPlan {
  std::vector<AxisRun> rows;
  std::vector<AxisRun> columns;
};

std::optional<WindowPlan> plan_windows(CallKind kind, const WindowAxis& y, const WindowAxis& x) {
  const int max_dilation = kind == CallKind::Conv ? kMaxConvDilation : 1;
  auto rows = plan_axis(y, max_dilation);
  auto columns = plan_axis(x, max_dilation);
  // Only a small padded average is divided by the number of taps that are not padding.
  if (kind == CallKind::AveragePool &&
      (!rows || !columns || std::max(y.taps, x.taps) > kMaxPaddedAverageSide)) {
    return WindowPlan{plan_clipped_axis(y), plan_clipped_axis(x)};
  }
  if (!rows || !columns) return std::nullopt;
  return WindowPlan{std::move(*rows), std::move(*columns)};
}

void lower_windowed(const Target& target, const Call& call, const Operand& input,
                    const Operand& output);

// Writes the padding out, with a value that takes no part in the result.
void lower_with_stored_padding(const Target& target, Call call, const Operand& input,
                               const Operand& output) {
  const auto [y, x] = window_axes(call, input, output);
  Shape shape = input.shape();
  shape[kRowDim] = std::max(y.span(), y.pad_before + y.inputs);
  shape[kColumnDim] = std::max(x.span(), x.pad_before + x.inputs);
  const Operand padded = target.temporary(input.type, shape);
  pad(target, padded, input, {0, y.pad_before, x.pad_before, 0},
      call.kind == CallKind::Conv ? call.inputs[0].zero_point : min_value(input.type));
  call.padding = {};
  lower_windowed(target, call, padded, output);
}

// DEPTHWISE has one output per input channel, so a depth multiplier repeats the input's channels.
Operand with_repeated_channels(const Target& target, const Operand& input, std::int64_t channels) {
  Shape shape = input.shape();
  shape.push_back(channels / shape[kChannelDim]);
  const Operand repeated = target.temporary(input.type, shape);
  copy(target, repeated, viewed(input, unsqueezed(input.geometry, kChannelDim + 1)));
  shape.pop_back();
  shape.back() = channels;
  return Operand::dense(repeated.base, input.type, std::move(shape));
}

void check_pool_window(Size2 window, int max_cells) {
  if (window.height > kMaxPoolHeight || std::int64_t{window.height} * window.width > max_cells) {
    refuse_call("a kernel of {}x{} exceeds the limits of {} rows and {} cells", window.height,
                window.width, kMaxPoolHeight, max_cells);
  }
}

Operand part_of_image(const Operand& image, const Indices& rows, const Indices& columns) {
  return viewed(image, sliced(sliced(image.geometry, 0, rows.start, rows.count, rows.step), 1,
                              columns.start, columns.count, columns.step));
}

void add_image(const Target& target, Task& task, const WindowPlan& plan, const Operand& input,
               const Operand& output) {
  KernelOperation& op = task.operation;
  for (const AxisRun& y : plan.rows) {
    for (const AxisRun& x : plan.columns) {
      place_map(op.ifm, part_of_image(input, y.inputs, x.inputs));
      place_map(op.ofm, part_of_image(output, y.outputs, x.outputs));
      op.window = {y.extent,   x.extent,     y.stride,     x.stride,    y.dilation,
                   x.dilation, y.pad_before, x.pad_before, y.pad_after, x.pad_after};
      if (op.kind == OpKind::AveragePool) {
        check_pool_window({y.extent, x.extent},
                          input.type == DataType::Int16 ? kMaxInt16AverageCells : kMaxPoolCells);
        op.ofm_scale = reciprocal_scale(op.window.padded() ? 1 : y.extent * x.extent);
      }
      target.sink.add(task);
    }
  }
}

Operand group_of_image(const Operand& images, std::int64_t image, int group, int groups) {
  const std::int64_t channels = images.shape()[kChannelDim] / groups;
  return viewed(images, selected(sliced(images.geometry, kChannelDim, group * channels, channels),
                                 kBatchDim, image));
}

Task weighted_task(const Call& call, OpKind kind, DataType input_type, DataType output_type) {
  Task task = task_for_call(call, kind, output_type);
  if (input_type == DataType::Int16) task.operation.rounding = Rounding::Natural;
  return task;
}

// TFLite averages and rounds the codes themselves, so the zero points stay on.
Task pool_task(const Call& call, DataType output_type) {
  Task task = task_for_call(
      call, call.kind == CallKind::MaxPool ? OpKind::MaxPool : OpKind::AveragePool, output_type);
  task.operation.ifm.zero_point = task.operation.ofm.zero_point = 0;
  task.operation.rounding = Rounding::Natural;
  return task;
}

Operand first_channel(const Operand& operand) {
  return viewed(operand, selected(operand.geometry, rank_of(operand.shape()) - 1, 0));
}

void lower_windowed(const Target& target, const Call& call, const Operand& input,
                    const Operand& output) {
  if (call.kind == CallKind::MaxPool) check_pool_window(call.kernel, kMaxPoolCells);
  const auto [y, x] = window_axes(call, input, output);
  const std::optional<WindowPlan> plan = plan_windows(call.kind, y, x);
  if (!plan) return lower_with_stored_padding(target, call, input, output);

  const bool conv = call.kind == CallKind::Conv;
  const bool depthwise = conv && call.groups > 1 && call.groups == input.shape()[kChannelDim];
  const int groups = conv && !depthwise ? call.groups : 1;
  Task task = conv ? weighted_task(call, depthwise ? OpKind::Depthwise : OpKind::Conv, input.type,
                                   output.type)
                   : pool_task(call, output.type);
  const std::vector<Filter> filters =
      conv ? FilterCache::filters(call, input.type, output.type, groups) : std::vector<Filter>();

  // Bricks cannot start at any channel, or skip columns.
  const AxisRun& run = plan->columns.front();
  const bool bricks_fit = groups == 1 && run.inputs.step == 1 && run.outputs.step == 1;
  const auto addressable = [&](const Operand& operand) {
    return has_adjacent_channels(operand) || (bricks_fit && has_bricks(operand));
  };
  Operand source = input;
  if (depthwise && output.shape()[kChannelDim] != call.groups) {
    source = with_repeated_channels(target, input, output.shape()[kChannelDim]);
  } else if (!addressable(input)) {
    source = target.packed(input);
  }
  target.write_through(output, addressable(output), [&](const Operand& result) {
    for (int group = 0; group < groups; ++group) {
      if (conv) task.filter = filters[group];
      for (std::int64_t image = 0; image < result.shape()[kBatchDim]; ++image) {
        add_image(target, task, *plan, group_of_image(source, image, group, groups),
                  group_of_image(result, image, group, groups));
      }
    }
  });
}

// A 1x1 convolution whose pixels are the rows.
void linear_as_conv(const Target& target, const Call& call, const Operand& input,
                    const Operand& output) {
  Task task = weighted_task(call, OpKind::Conv, input.type, output.type);
  task.filter = FilterCache::filters(call, input.type, output.type, 1).front();
  const Operand source = has_adjacent_channels(input) ? input : target.packed(input);
  target.write_through(output, has_adjacent_channels(output), [&](const Operand& result) {
    LoopNest rows = nests_of({first_channel(result), first_channel(source)}).front();
    rows.simplify();
    for_each_plane(std::move(rows), [&](const Plane& plane) {
      plane.place(task.operation.ifm, kIfm, source, source.shape().back());
      plane.place(task.operation.ofm, kOfm, result, result.shape().back());
      target.sink.add(task);
    });
  });
}

}  // namespace

std::pair<WindowAxis, WindowAxis> window_axes(const Call& call, const Operand& input,
                                              const Operand& output) {
  const bool conv = call.kind == CallKind::Conv;
  return {{input.shape()[kRowDim], output.shape()[kRowDim],
           conv ? call.weights->values().shape[kRowDim] : call.kernel.height, call.stride.height,
           call.dilation.height, call.padding.top},
          {input.shape()[kColumnDim], output.shape()[kColumnDim],
           conv ? call.weights->values().shape[kColumnDim] : call.kernel.width, call.stride.width,
           call.dilation.width, call.padding.left}};
}

void lower_pool(const Target& target, const Call& call, Inputs inputs, const Operand& output) {
  lower_windowed(target, call, inputs[0], output);
}

void lower_conv(const Target& target, const Call& call, Inputs inputs, const Operand& output) {
  if (output.type != DataType::Int32) return lower_windowed(target, call, inputs[0], output);
  wide_layer(target, call, inputs[0], output, lower_windowed);
}

void lower_linear(const Target& target, const Call& call, Inputs inputs, const Operand& output) {
  if (output.type != DataType::Int32) return linear_as_conv(target, call, inputs[0], output);
  wide_layer(target, call, inputs[0], output, linear_as_conv);
}

}  // namespace npusim::driver::lowering
