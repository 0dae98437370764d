// A data set's right answers, and how often a classifier gives them.
#pragma once

#include <npusim/conformance/run.h>
#include <npusim/driver/model.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "model/base/json.h"

namespace npusim::conformance {

// Takes a .npy of class numbers or of one-hot rows, or text with one class number on each line.
// Throws Error.
std::vector<std::int64_t> parse_labels(std::span<const std::uint8_t> file);

class Labels {
 public:
  // `scores` is the model's output: one score for each class, or the number of the best. Throws
  // Error unless there is one label for each sample, and each is one of the classes.
  Labels(const std::string& path, const driver::ModelTensor& scores, std::int64_t samples);

  // Adds one sample to the tally. Of equal scores the first ranks highest, as in numpy.argmax.
  void tally(std::int64_t sample, const Array& scores, Accuracy& accuracy) const;

 private:
  std::vector<std::int64_t> labels_;
};

std::string accuracy_summary(const Accuracy& accuracy);  // a whole line
Json accuracy_json(const Accuracy& accuracy);

}  // namespace npusim::conformance
