#pragma once

#include <string>

namespace npusim::cli {

struct DiffOptions {
  std::string a;
  std::string b;
};

// Compares two traces, two reports or two tensors, and tells which by their content.
int diff_command(const DiffOptions& options);

}  // namespace npusim::cli
