// Cuts one axis of a convolution or pool into runs that the hardware's window registers can state.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace npusim::driver::lowering {

// Tap k of output o reads input o * stride + k * dilation - pad_before, if there is one.
struct WindowAxis {
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t pad_before = 0;

  // From the first tap of the first output to the last tap of the last.
  std::int64_t span() const { return (outputs - 1) * stride + (taps - 1) * dilation + 1; }
};

struct Indices {
  std::int64_t start = 0;
  std::int64_t count = 0;
  std::int64_t step = 1;
};

// Outputs of one operation, the inputs that it addresses, and its window in steps of those inputs.
struct AxisRun {
  Indices outputs;
  Indices inputs;
  int extent = 1;
  int stride = 1;
  int dilation = 1;
  int pad_before = 0;
  int pad_after = 0;
};

// A dilation above `max_dilation` moves into the addresses: each run sees only every d-th input. A
// stride above 3 takes a run per output. There is no plan if a window is all padding, or has more
// of it than a register holds.
std::optional<std::vector<AxisRun>> plan_axis(WindowAxis axis, int max_dilation);
// For an axis without dilation: runs without padding, whose windows are cut at the input's edges.
std::vector<AxisRun> plan_clipped_axis(const WindowAxis& axis);

}  // namespace npusim::driver::lowering
