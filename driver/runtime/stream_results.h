#pragma once

#include <npusim/driver/model.h>

#include <vector>

namespace npusim::driver {

// A tensor that a stream writes all or part of.
struct StreamResult {
  StreamOperand operand;
  bool finished = true;  // no later stream adds to it
};

// By stream. Vela can split a concatenation among streams and list it as an output of the first
// alone. Whatever a later stream writes into a tensor before anything reads it is such a part.
std::vector<std::vector<StreamResult>> stream_results(const Model& model);

}  // namespace npusim::driver
