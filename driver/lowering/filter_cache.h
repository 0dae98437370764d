#pragma once

#include <npusim/driver/call.h>
#include <npusim/driver/program.h>

#include <vector>

namespace npusim::driver {

// The hardware's form of a call's weights. It is kept with them, and its encodings with it.
class FilterCache {
 public:
  // The output channels of a Conv or Linear, in `parts` equal parts.
  static std::vector<Filter> filters(const Call& call, DataType input_type, int parts);
};

}  // namespace npusim::driver
