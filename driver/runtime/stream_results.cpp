#include "driver/runtime/stream_results.h"

#include <algorithm>
#include <optional>
#include <span>

#include "driver/formats/region_use.h"

namespace npusim::driver {
namespace {

class LaterWriters {
 public:
  explicit LaterWriters(const Model& model) : model_(model), accesses_(model.streams.size()) {}

  // The streams after a step that write into its output before anything reads that.
  std::vector<int> of(const StreamOperand& output, std::size_t step) {
    std::vector<int> writers;
    const Placement& place = output.placement;
    const ByteRange range = {place.offset, place.offset + model_.tensors[output.tensor].bytes()};
    for (const Step& later : std::span(model_.steps).subspan(step + 1)) {
      if (later.unit == Step::Unit::Jump || later.tensor == output.tensor) return writers;
      if (later.unit == Step::Unit::Copy) continue;
      if (later.unit == Step::Unit::Cpu) {
        const std::vector<int>& inputs = model_.graph.operators[later.index].inputs;
        if (std::ranges::count(inputs, output.tensor) > 0) return writers;
        continue;
      }
      for (const RegionAccess& access : accesses_of(later.index)) {
        if (access.region != place.region || !access.offsets.overlaps(range)) continue;
        if (!access.writes() || !range.contains(access.offsets)) return writers;
        if (writers.empty() || writers.back() != later.index) writers.push_back(later.index);
      }
    }
    // Nothing reads it. Unless it is the model's, its bytes were free for other tensors.
    return std::ranges::count(model_.outputs, output.tensor) > 0 ? writers : std::vector<int>();
  }

 private:
  const std::vector<RegionAccess>& accesses_of(int stream) {
    if (!accesses_[stream]) accesses_[stream] = stream_accesses(model_, stream);
    return *accesses_[stream];
  }

  const Model& model_;
  std::vector<std::optional<std::vector<RegionAccess>>> accesses_;
};

}  // namespace

std::vector<std::vector<StreamResult>> stream_results(const Model& model) {
  std::vector<std::vector<StreamResult>> results(model.streams.size());
  LaterWriters later_writers(model);
  for (std::size_t step = 0; step < model.steps.size(); ++step) {
    if (model.steps[step].unit != Step::Unit::Npu) continue;
    const int stream = model.steps[step].index;
    for (const StreamOperand& output : model.streams[stream].outputs) {
      const auto is_it = [&](const StreamResult& r) { return r.operand.tensor == output.tensor; };
      if (std::ranges::any_of(results[stream], is_it)) continue;
      std::vector<int> writers;
      if (model.format == ModelFormat::Tflite && model.tensors[output.tensor].placement) {
        writers = later_writers.of(output, step);
      }
      results[stream].push_back({output, writers.empty()});
      for (const int writer : writers) {
        // A stream that goes on to read the tensor may reuse its bytes before it ends.
        const bool consumes = std::ranges::count(model.streams[writer].inputs, output.tensor,
                                                 &StreamOperand::tensor) > 0;
        results[writer].push_back({output, writer == writers.back() && !consumes});
      }
    }
  }
  return results;
}

}  // namespace npusim::driver
