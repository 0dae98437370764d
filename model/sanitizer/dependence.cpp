#include "model/sanitizer/dependence.h"

#include <npusim/model/error.h>

#include <algorithm>
#include <array>

#include "model/core/family.h"
#include "model/core/geometry.h"
#include "model/core/input_extent.h"

namespace npusim {
namespace {

constexpr double kMaxMarkedElements = 1 << 24;
constexpr double kMaxMarkSteps = 1 << 30;

std::int64_t mark_index(const Shape3& shape, int y, int x, int c) {
  return (std::int64_t{y} * shape.width + x) * shape.depth + c;
}

// Which weights are not zero, by tap, input channel and output channel. A stream that does not
// decode is the device's to refuse; all its weights count.
std::vector<bool> nonzero_weights(const NpuConfig& config, const KernelOperation& op,
                                  const Memory& memory) {
  const WeightSource& source = family_of(config).weights();
  const WeightLayout g = source.layout(config, op);
  std::vector<bool> nonzero(std::int64_t{g.taps_y} * g.taps_x * g.ifm_depth * g.ofm_depth, true);
  StreamBytes encoded;
  const WeightStreams streams = source.streams(op);
  for (std::size_t i = 0; i < streams.size(); ++i) {
    const RegionSpan& span = streams[i].weights;
    if (const std::uint8_t* bytes = memory.find({span.address(), span.address() + span.bytes})) {
      encoded[i] = {bytes, span.bytes};
    }
  }
  const auto mark = [&](std::span<const WeightRun> runs, const std::int16_t* next) {
    for (const WeightRun& run : runs) {
      const std::int64_t tap = std::int64_t{run.tap_y} * g.taps_x + run.tap_x;
      for (int i = 0; i < run.valid; ++i) {
        nonzero[(tap * g.ifm_depth + run.ifm_c + i) * g.ofm_depth + run.ofm_c] = next[i] != 0;
      }
      next += run.length;
    }
  };
  try {
    source.place(config, op, source.decode(config, op, encoded), mark);
  } catch (const DeviceFault&) {
    return nonzero;
  }
  return nonzero;
}

// The row or column in memory behind a position of the upscaled input, or -1.
int stored_position(int position, int extent, Upscale upscale) {
  if (position < 0 || position >= extent) return -1;
  if (upscale == Upscale::None) return position;
  return upscale == Upscale::Zeros && position % 2 != 0 ? -1 : position / 2;
}

// Passes the marks of one input pixel, seen through one tap, to the channels of one output pixel.
void spread_pixel(const KernelOperation& op, const std::vector<bool>& nonzero, std::int64_t tap,
                  const std::uint32_t* input, std::uint32_t* output) {
  const int ifm_depth = op.ifm.shape.depth;
  const int ofm_depth = op.ofm.shape.depth;
  for (int c = 0; c < ifm_depth; ++c) {
    if (input[c] == 0) continue;
    if (op.kind == OpKind::Conv) {
      const std::int64_t first = (tap * ifm_depth + c) * ofm_depth;
      for (int o = 0; o < ofm_depth; ++o) {
        if (output[o] == 0 && nonzero[first + o]) output[o] = input[c];
      }
      if (std::find(output, output + ofm_depth, 0) == output + ofm_depth) return;
    } else if (reduces_depth(op.kind)) {
      std::replace(output, output + ofm_depth, 0U, input[c]);
      return;
    } else if (output[c] == 0 && (op.kind != OpKind::Depthwise || nonzero[tap * ofm_depth + c])) {
      output[c] = input[c];
    }
  }
}

void spread_through_window(const KernelOperation& op, const std::vector<bool>& nonzero,
                           const Marks& ifm, Marks& ofm) {
  const Window& w = op.window;
  const Shape3& shape = op.ofm.shape;
  const int height = input_rows(shape, w);
  const int width = input_columns(shape, w);
  for (int y = 0; y < shape.height; ++y) {
    for (int ky = 0; ky < w.taps_y(); ++ky) {
      const int row =
          stored_position(y * w.stride_y + ky * w.dilation_y - w.pad_top, height, w.upscale);
      for (int x = 0; row >= 0 && x < shape.width; ++x) {
        for (int kx = 0; kx < w.taps_x(); ++kx) {
          const int column =
              stored_position(x * w.stride_x + kx * w.dilation_x - w.pad_left, width, w.upscale);
          if (column < 0) continue;
          spread_pixel(op, nonzero, std::int64_t{ky} * w.taps_x() + kx,
                       &ifm[mark_index(op.ifm.shape, row, column, 0)],
                       &ofm[mark_index(shape, y, x, 0)]);
        }
      }
    }
  }
}

// Only an input that has a weight in the result passes its mark on.
std::array<int, 2> resize_inputs(OpKind kind, const ResizeAxis& axis, int output, int size) {
  const ResizeTap tap = resize_tap(axis, output, size);
  if (kind == OpKind::ResizeBilinear) return {tap.first, tap.weight == 0 ? tap.first : tap.second};
  const int nearest = 2 * tap.weight >= axis.denominator ? tap.second : tap.first;
  return {nearest, nearest};
}

void spread_through_resize(const KernelOperation& op, const Marks& ifm, Marks& ofm) {
  const Shape3& shape = op.ofm.shape;
  for (int y = 0; y < shape.height; ++y) {
    for (int x = 0; x < shape.width; ++x) {
      for (const int row : resize_inputs(op.kind, op.resize_y, y, op.ifm.shape.height)) {
        for (const int column : resize_inputs(op.kind, op.resize_x, x, op.ifm.shape.width)) {
          spread_pixel(op, {}, 0, &ifm[mark_index(op.ifm.shape, row, column, 0)],
                       &ofm[mark_index(shape, y, x, 0)]);
        }
      }
    }
  }
}

// IFM2 starts each accumulator, or holds the weights of one output channel in each pixel.
void spread_from_mac_operand(const KernelOperation& op, const Marks& ifm2, Marks& ofm) {
  Marks starts = ifm2;
  if (op.kind == OpKind::MatMul) {
    starts.resize(op.ofm.shape.depth);
    const std::int64_t depth = op.ifm2.shape.depth;
    for (std::int64_t c = 0; c < std::ssize(starts); ++c) {
      starts[c] = *std::max_element(ifm2.begin() + c * depth, ifm2.begin() + (c + 1) * depth);
    }
  }
  for (std::size_t i = 0; i < ofm.size(); ++i) {
    if (ofm[i] == 0) ofm[i] = starts[i % starts.size()];
  }
}

// The mark of the element that an output reads, through broadcasting and upscaling.
std::uint32_t operand_mark(const Marks& marks, const Shape3& shape, const Box& element) {
  if (marks.empty() || element.empty()) return 0;
  return marks[mark_index(shape, element.y, element.x, element.c)];
}

void spread_elementwise(const KernelOperation& op, const Marks& ifm, const Marks& ifm2,
                        Marks& ofm) {
  const Shape3& shape = op.ofm.shape;
  std::size_t next = 0;
  for (int y = 0; y < shape.height; ++y) {
    for (int x = 0; x < shape.width; ++x) {
      for (int c = 0; c < shape.depth; ++c) {
        const Box output = {y, x, c, 1, 1, 1};
        std::uint32_t mark = operand_mark(ifm, op.ifm.shape, ifm_box(op, output));
        if (mark == 0 && !ifm2.empty()) {
          mark = operand_mark(ifm2, op.ifm2.shape, ifm2_box(op, output));
        }
        ofm[next++] = mark;
      }
    }
  }
}

bool output_is_constant(const KernelOperation& op) {
  const bool clamps = op.activation.overflow == Activation::Overflow::Clamp ||
                      (op.activation.overflow == Activation::Overflow::Saturate &&
                       element_bytes(op.output_range()) < 4);
  if (clamps && op.activation.min >= op.activation.max) return true;
  if (op.kind == OpKind::Mul && op.ifm_scalar == op.ifm.zero_point) return true;
  if (op.kind == OpKind::And && op.ifm2_scalar == op.ifm2.zero_point) return true;
  if (op.kind == OpKind::Mul && op.ifm2_scalar == op.ifm2.zero_point) return true;
  const bool scaled =
      op.kind == OpKind::ReduceSum || op.kind == OpKind::Abs || op.scaling == Scaling::Global ||
      (op.kind == OpKind::AveragePool && !op.window.padded()) ||
      ((op.kind == OpKind::Mul || op.kind == OpKind::Add || op.kind == OpKind::Sub) &&
       element_bytes(op.ifm.type) < 4);
  return scaled && op.ofm_scale && op.ofm_scale->multiplier == 0;
}

// Whether ADD or SUB multiplies its first (A) or second operand by zero.
bool operand_is_dropped(const KernelOperation& op, bool first) {
  if (op.kind != OpKind::Add && op.kind != OpKind::Sub) return false;
  const OperandScaling& scaling = op.operand_scaling;
  if (scaling.mode == OperandScaling::Mode::Each) {
    return scaling.each[first ? 0 : 1].scale.multiplier == 0;
  }
  if (scaling.mode == OperandScaling::Mode::Multiply) {
    return (first ? scaling.a.multiplier : scaling.b) == 0;
  }
  return (scaling.mode == OperandScaling::Mode::RescaleA) == first && scaling.a.multiplier == 0;
}

}  // namespace

bool can_spread_marks(const KernelOperation& op) {
  const double taps = static_cast<double>(op.window.taps_y()) * op.window.taps_x();
  const double per_output = taps * (reduces_depth(op.kind) ? op.ifm.shape.depth : 1);
  const auto outputs = static_cast<double>(op.ofm.shape.elements());
  return outputs <= kMaxMarkedElements && outputs * per_output <= kMaxMarkSteps &&
         static_cast<double>(std::max(op.ifm.shape.elements(), op.ifm2.shape.elements())) <=
             kMaxMarkedElements;
}

Marks spread_marks(const NpuConfig& config, const KernelOperation& op, const Memory& memory,
                   const Marks& ifm, const Marks& ifm2) {
  Marks ofm(op.ofm.shape.elements());
  if (output_is_constant(op)) return ofm;
  if (is_elementwise(op.kind)) {
    const Marks none;
    spread_elementwise(op, operand_is_dropped(op, !op.swap_operands) ? none : ifm,
                       operand_is_dropped(op, op.swap_operands) ? none : ifm2, ofm);
    return ofm;
  }
  if (!ifm.empty() && is_resize(op.kind)) {
    spread_through_resize(op, ifm, ofm);
  } else if (!ifm.empty()) {
    spread_through_window(
        op, has_weights(op.kind) ? nonzero_weights(config, op, memory) : std::vector<bool>(), ifm,
        ofm);
  }
  if (!ifm2.empty()) spread_from_mac_operand(op, ifm2, ofm);
  return ofm;
}

}  // namespace npusim
