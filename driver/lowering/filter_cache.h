#pragma once

#include <npusim/driver/call.h>
#include <npusim/driver/program.h>

#include <cstdint>
#include <vector>

namespace npusim::driver {

// All that a Filter depends on beside the weights.
struct FilterUse {
  CallKind kind;
  DataType input_type;
  DataType output_type;
  float input_scale;
  float output_scale;
  int parts = 1;

  bool operator==(const FilterUse&) const = default;
};

// The hardware's form of a call's weights. It is kept with them, and its encodings with it.
class FilterCache {
 public:
  // The output channels of a Conv or Linear, in `parts` equal parts.
  static std::vector<Filter> filters(const Call& call, DataType input_type, DataType output_type,
                                     int parts);
  // Refuses a bias whose scale is not the input's times the weights'.
  static void check_bias(const Weights& weights, float input_scale);
};

namespace lowering {
Scale scale_for_channel(const FilterUse& use, const Quantizer& weights, std::int64_t channel);
}

}  // namespace npusim::driver
