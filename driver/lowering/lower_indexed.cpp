// Calls that pick or collect slices along an axis. Not every family can address by data, so the
// host turns the indices that it knows into addresses, and the others become a mask.
#include <algorithm>
#include <map>
#include <numeric>

#include "driver/lowering/fixed_point.h"
#include "driver/shapes/geometry.h"

namespace npusim::driver::lowering {
namespace {

// Neighbouring destinations whose sources are neighbours too, or all the same.
struct IndexRun {
  std::int64_t source;
  std::int64_t destination;
  std::int64_t count = 1;
  std::int64_t source_step = 1;
};

std::vector<IndexRun> index_runs(const Shape& sources, const Shape& destinations) {
  std::vector<IndexRun> runs;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (i > 0 && destinations[i] == destinations[i - 1] + 1) {
      IndexRun& run = runs.back();
      const std::int64_t step = sources[i] - sources[i - 1];
      if (run.count == 1 ? step == 0 || step == 1 : step == run.source_step) {
        ++run.count;
        run.source_step = step;
        continue;
      }
    }
    runs.push_back({sources[i], destinations[i]});
  }
  return runs;
}

Shape counting_to(std::int64_t count) {
  Shape numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

bool is_blocked_along(const Operand& operand, int axis) {
  return operand.geometry.blocking && operand.geometry.blocking->dim == axis;
}

// A product with a matrix that has a 1 where an index names a row.
void gather_by_mask(const Target& target, const Call& call, Inputs inputs, const Operand& output) {
  Workspace space(target);
  const std::vector<int> order = with_axes_last(rank_of(output.shape()), call.axes);
  const std::int64_t rows = inputs[0].shape()[call.axes[0]];
  const Wide numbers = space.constant(DataType::Int32, {rows}, counting_to(rows));
  const Wide indices = limited(space.load(inputs[1]), -1, rows).unsqueeze(-1);
  const Wide mask = 1 - lesser(magnitude(indices - numbers), 1);
  const Wide x = space.load(inputs[0], static_cast<int>(call.fill)).permute(order);
  const Wide picked = dot({x.unsqueeze(-2)}, {mask}, 1).codes;
  store(picked + call.fill, {}, Rounding::Natural, {.inputs = {{}}},
        viewed(output, permuted(output.geometry, order)));
}

}  // namespace

void lower_gather(const Target& target, const Call& call, Inputs inputs, const Operand& output) {
  if (inputs.size() == 2) return gather_by_mask(target, call, inputs, output);
  const int axis = call.axes[0];
  if (gather_by_index(target, output, inputs[0], axis, call.sources)) return;
  const Operand x = is_blocked_along(inputs[0], axis) ? target.packed(inputs[0]) : inputs[0];
  target.write_through(output, !is_blocked_along(output, axis), [&](const Operand& result) {
    for (const IndexRun& run : index_runs(call.sources, counting_to(std::ssize(call.sources)))) {
      copy(target, viewed(result, sliced(result.geometry, axis, run.destination, run.count)),
           viewed(x, sliced(x.geometry, axis, run.source, run.count, run.source_step)));
    }
  });
}

void lower_scatter(const Target& target, const Call& call, Inputs inputs, const Operand& output) {
  Workspace space(target);
  const int axis = call.axes[0];
  const bool sums = call.kind == CallKind::ScatterAdd;
  const Wide x = widened(load_input(space, call, inputs, 0).codes);
  const bool directly = output.type == DataType::Int32 && !output.geometry.blocking;
  Wide result = directly ? space.load(output) : space.temporary(output.shape(), 0, 0);
  assign(result, sums ? 0 : INT32_MIN);
  std::map<std::int64_t, std::int64_t> terms;  // that each destination has so far
  for (const IndexRun& run : index_runs(call.sources, call.destinations)) {
    std::int64_t most = 0;
    for (std::int64_t i = 0; i < run.count; ++i) {
      most = std::max(most, terms[run.destination + i]++);
    }
    result.high = std::min<std::int64_t>(most * x.bound(), INT32_MAX);
    result.low = std::max<std::int64_t>(-most * x.bound(), INT32_MIN);
    (sums ? add_into : max_into)(result.slice(axis, run.destination, run.count),
                                 x.slice(axis, run.source, run.count, run.source_step));
  }
  if (!directly) copy(target, output, result.operand);
}

}  // namespace npusim::driver::lowering
