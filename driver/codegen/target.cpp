#include "driver/codegen/target.h"

#include <algorithm>

#include "model/base/integers.h"
#include "model/weights/mlw_encoder.h"

namespace npusim::driver {

std::vector<int> block_extents(int size, int step, int limit) {
  std::vector<int> extents;
  for (int extent = step; extent <= limit && extent - step < size; extent += step) {
    if (extents.empty() || ceil_div(size, extent) < ceil_div(size, extents.back())) {
      extents.push_back(extent);
    }
  }
  return extents;
}

std::vector<WeightOrder> weight_orders(const KernelOperation& op, const Schedule& schedule) {
  if (op.kind != OpKind::Conv) return {WeightOrder::DepthFirst};
  if (schedule.weight_order) return {*schedule.weight_order};
  return {WeightOrder::DepthFirst, WeightOrder::PartKernel};
}

double pixel_bytes(const NpuConfig& config, const FeatureMap& map, int depth) {
  const int bytes = std::min(depth, map.shape.depth) * element_bytes(map.type);
  const bool rows_are_runs = map.stride_x == bytes;
  return rows_are_runs ? bytes : round_up(bytes, config.axi_beat_bytes);
}

void copy_weight_run(const Filter& filter, int first_channel, const WeightRun& run,
                     std::int16_t*& next) {
  if (run.valid > 0) {
    const Shape3& taps = filter.taps();
    const std::int64_t row = std::int64_t{first_channel + run.ofm_c} * taps.height + run.tap_y;
    const std::int64_t first = (row * taps.width + run.tap_x) * taps.depth + run.ifm_c;
    std::copy_n(filter.weights().data() + first, run.valid, next);
  }
  next += run.length;
}

ByteRange append_weights(std::span<const std::int16_t> ordered, EncodedFilter& encoded) {
  const std::vector<std::uint8_t> stream = encode_mlw(ordered);
  encoded.bytes.insert(encoded.bytes.end(), stream.begin(), stream.end());
  return {encoded.bytes.size() - stream.size(), encoded.bytes.size()};
}

RegionSpan part_of(const RegionSpan& place, const ByteRange& range) {
  return {place.region, place.offset + (range.empty() ? 0 : range.begin), range.size()};
}

}  // namespace npusim::driver
