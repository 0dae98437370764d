#include "driver/formats/subgraph_overlap.h"

#include <fmt/format.h>
#include <npusim/model/memory.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>

#include "driver/formats/control_flow.h"
#include "driver/formats/region_use.h"

namespace npusim::driver {
namespace {

// Walks the steps once, with the set of tensors that are spoiled on some way to each.
class OverlapFinder {
 public:
  OverlapFinder(const Model& model, const std::vector<int>& numbers_in_file) : model_(model) {
    std::vector<int> ends;
    ends.reserve(model.graph.subgraphs.size());
    for (const tflite::Graph& subgraph : model.graph.subgraphs) {
      ends.push_back((ends.empty() ? 0 : ends.back()) + static_cast<int>(subgraph.tensors.size()));
    }
    owners_.reserve(numbers_in_file.size());
    for (const int number : numbers_in_file) {
      owners_.push_back(static_cast<int>(std::ranges::upper_bound(ends, number) - ends.begin()));
    }
  }

  // The tensor, or -1.
  int first_spoiled_read() {
    std::map<int, std::set<int>> jumped;  // by the step that was jumped to
    const int end = static_cast<int>(model_.steps.size());
    for (int at = 0; at <= end; ++at) {
      spoiled_.merge(jumped[at]);
      const StepTensors used =
          at < end ? tensors_of(model_, model_.steps[at]) : StepTensors{model_.outputs};
      for (const int tensor : used.read) {
        if (spoiled_.contains(tensor)) return tensor;
      }
      if (at == end) break;
      const Step& step = model_.steps[at];
      if (step.unit == Step::Unit::Jump) {
        if (step.index > at) jumped[step.index].insert(spoiled_.begin(), spoiled_.end());
        if (step.tensor < 0) spoiled_.clear();
      } else {
        take_writes(step, used.written);
      }
    }
    return -1;
  }

 private:
  ByteRange range_of(int index) const {
    const ModelTensor& tensor = model_.tensors[index];
    if (!tensor.placement) return {};
    return {tensor.placement->offset, tensor.placement->offset + tensor.bytes()};
  }

  // State is shared between subgraphs on purpose.
  void spoil(const ByteRange& range, int writer) {
    for (int tensor = 0; tensor < std::ssize(owners_) && !range.empty(); ++tensor) {
      if (owners_[tensor] != owners_[writer] && !range_of(tensor).empty() &&
          range_of(tensor).overlaps(range) && std::ranges::count(model_.variables, tensor) == 0) {
        spoiled_.insert(tensor);
      }
    }
  }

  void take_writes(const Step& step, const std::vector<int>& written) {
    const bool in_place =
        step.unit == Step::Unit::Copy &&
        model_.tensors[step.index].placement == model_.tensors[step.tensor].placement;
    if (step.unit == Step::Unit::Npu && !written.empty()) {
      for (const RegionAccess& access : stream_accesses(model_, step.index)) {
        if (access.writes() && access.region == kArenaRegion) spoil(access.offsets, written[0]);
      }
    } else if (!in_place) {
      for (const int tensor : written) spoil(range_of(tensor), tensor);
    }
    for (const int tensor : written) spoiled_.erase(tensor);
  }

  const Model& model_;
  std::vector<int> owners_;  // each tensor's subgraph
  std::set<int> spoiled_;
};

}  // namespace

std::string subgraph_overlap_note(const Model& model, const std::vector<int>& numbers_in_file) {
  // The search takes time with the product of these, and a note is not worth a long wait.
  constexpr std::uint64_t kMostWork = 1 << 26;
  std::uint64_t commands = model.steps.size();
  for (const Step& step : model.steps) {
    if (step.unit == Step::Unit::Npu) commands += model.streams[step.index].words.size() / 8;
  }
  const bool calls = std::ranges::count(model.steps, Step::Unit::Jump, &Step::unit) > 0;
  if (!calls || commands * model.tensors.size() > kMostWork) return {};
  const int tensor = OverlapFinder(model, numbers_in_file).first_spoiled_read();
  if (tensor < 0) return {};
  return fmt::format(
      "Vela's memory plan lets another subgraph overwrite tensor '{}' before it is read, so "
      "results can be wrong, here as on TFLite Micro. Vela 5.2's default core plans all branches "
      "and loops like this",
      model.tensors[tensor].name);
}

}  // namespace npusim::driver
