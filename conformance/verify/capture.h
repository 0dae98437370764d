// Runs a compiled model once, and keeps every result with the results that it was made from.
#pragma once

#include <npusim/driver/model.h>
#include <npusim/model/device.h>

#include <optional>
#include <span>
#include <vector>

namespace npusim::conformance {

// What one operation wrote: a whole tensor, a stripe or channel slice of one, or a step on the way.
// The model's inputs and its CPU operators' results are pieces too.
struct Piece {
  std::optional<KernelOperation> operation;  // if the NPU wrote it
  int stream = -1;
  int cpu_operator = -1;          // in the compiled graph, if one wrote it
  Array values;                   // [height, width, depth]
  std::vector<int> sources;       // the earlier pieces that it read, through any DMA
  int twin = -1;                  // the first piece with the same bytes, which may be this one
  bool is_rearrangement = false;  // of the piece before, whose operation stored it so

  Shape3 shape() const {
    return {static_cast<int>(values.shape[0]), static_cast<int>(values.shape[1]),
            static_cast<int>(values.shape[2])};
  }
};

struct Capture {
  std::vector<Piece> pieces;  // in order, starting with one for each input
  std::vector<Array> outputs;
  std::vector<std::vector<int>> output_writers;  // the piece behind each byte, or -1
};

// Throws Error or DeviceFault.
Capture capture_run(const driver::Model& model, Device& device, std::span<const Array> inputs,
                    std::uint64_t cycle_limit);

}  // namespace npusim::conformance
