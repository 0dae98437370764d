// Turns TFLite's control flow and resource variables into jumps and copies.
#pragma once

#include <npusim/driver/model.h>
#include <npusim/driver/tflite.h>

#include <string>
#include <string_view>
#include <vector>

namespace npusim::driver {

struct FlatGraph {
  // The tensors and operators keep their indices. After them come those of each subgraph that is
  // called, and a variable tensor for each resource variable and each CALL_ONCE.
  tflite::Graph graph;
  std::vector<Step> steps;  // each operator is a CPU step here, also one for the NPU
  // For each tensor, its number among those of all the file's subgraphs; -1 for an added one.
  std::vector<int> numbers_in_file;
  std::vector<std::string> notes;
};

// Throws Error for a subgraph that is missing or calls itself. An operator whose operands change
// size, or that picks a variable as it runs, stays a CPU step, for the host to refuse.
FlatGraph flatten(tflite::Graph graph);

// Whether flatten() is what runs this builtin operator.
bool is_control_operator(std::string_view name);

struct StepTensors {
  std::vector<int> read;
  std::vector<int> written;
};

StepTensors tensors_of(const Model& model, const Step& step);

}  // namespace npusim::driver
