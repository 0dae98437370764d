#include "driver/lowering/window_axis.h"

#include <algorithm>
#include <numeric>

#include "driver/shapes/refusal.h"
#include "model/base/integers.h"

namespace npusim::driver::lowering {
namespace {

constexpr std::int64_t kMaxWindowStride = 3;
constexpr std::int64_t kMaxWindowPad = 127;

// The run of these outputs on the inputs that lie `lattice` apart.
std::optional<AxisRun> run_on_lattice(const WindowAxis& axis, Indices outputs,
                                      std::int64_t lattice) {
  const std::int64_t stride = outputs.count > 1 ? outputs.step * axis.stride / lattice : 1;
  const std::int64_t dilation = axis.dilation / lattice;
  const std::int64_t extent = (axis.taps - 1) * dilation + 1;
  const std::int64_t span = (outputs.count - 1) * stride + extent;

  const std::int64_t first_tap = outputs.start * axis.stride - axis.pad_before;
  const std::int64_t pad_before = first_tap < 0 ? ceil_div(-first_tap, lattice) : 0;
  const std::int64_t start = first_tap + pad_before * lattice;
  if (start >= axis.inputs) return std::nullopt;
  const std::int64_t count = std::min(ceil_div(axis.inputs - start, lattice), span - pad_before);
  const std::int64_t pad_after = span - pad_before - count;
  if (std::max(pad_before, pad_after) > std::min(extent - 1, kMaxWindowPad)) return std::nullopt;
  return AxisRun{outputs,
                 {start, count, lattice},
                 static_cast<int>(extent),
                 static_cast<int>(stride),
                 static_cast<int>(dilation),
                 static_cast<int>(pad_before),
                 static_cast<int>(pad_after)};
}

}  // namespace

std::optional<std::vector<AxisRun>> plan_axis(WindowAxis axis, int max_dilation) {
  // With one tap the dilation is free, and choosing the stride moves that into the addresses too.
  if (axis.taps == 1) axis.dilation = axis.stride > kMaxWindowStride ? axis.stride : 1;
  const std::int64_t lattice = axis.dilation > max_dilation ? axis.dilation : 1;
  const std::int64_t common = std::gcd(axis.stride, lattice);
  // Outputs this far apart read the same lattice.
  const std::int64_t phases =
      axis.stride / common > kMaxWindowStride ? axis.outputs : lattice / common;

  std::vector<AxisRun> runs;
  for (std::int64_t first = 0; first < std::min(phases, axis.outputs); ++first) {
    const std::int64_t count = ceil_div(axis.outputs - first, phases);
    const auto run = run_on_lattice(axis, {first, count, count > 1 ? phases : 1}, lattice);
    if (!run) return std::nullopt;
    runs.push_back(*run);
  }
  return runs;
}

std::vector<AxisRun> plan_clipped_axis(const WindowAxis& axis) {
  std::vector<AxisRun> runs;
  for (std::int64_t output = 0; output < axis.outputs; ++output) {
    const std::int64_t first_tap = output * axis.stride - axis.pad_before;
    const std::int64_t start = std::max<std::int64_t>(first_tap, 0);
    const std::int64_t extent = std::min(first_tap + axis.taps, axis.inputs) - start;
    if (extent < 1) refuse_call("the window of output {} holds only padding", output);
    if (!runs.empty() && axis.stride <= kMaxWindowStride) {
      AxisRun& run = runs.back();
      if (run.extent == extent && start == run.inputs.start + run.outputs.count * axis.stride) {
        ++run.outputs.count;
        run.inputs.count += axis.stride;
        run.stride = static_cast<int>(axis.stride);
        continue;
      }
    }
    runs.push_back({{output, 1}, {start, extent}, static_cast<int>(extent)});
  }
  return runs;
}

}  // namespace npusim::driver::lowering
