// A classifier of handwritten digits that is built in, so that a new installation can be tried.
#pragma once

#include <npusim/conformance/run.h>

#include <string>

namespace npusim::conformance {

struct DemoOptions {
  int digit = 3;  // whose image is classified, 0 to 9
  // Keeps the model, the image, the expected scores, the output and the profile there.
  std::string output_directory;
};

struct DemoResult {
  RunResult run;  // compared with the scores of LiteRT's reference kernels
  std::string picture;
  int answer = 0;
  double confidence = 0;  // 0 to 1

  std::string summary() const;  // whole lines
};

DemoResult demo(const DemoOptions& options = {});

}  // namespace npusim::conformance
