// More of what the reader of .tflite files offers.
#pragma once

#include <npusim/driver/tflite.h>

#include <string_view>

namespace npusim::driver::tflite {

// The one custom operator whose options are read. They become scalars under their own keys.
inline constexpr std::string_view kDetectionOperator = "TFLite_Detection_PostProcess";

// As parse(), for the subgraph of that signature. An empty name gives the first one.
Graph parse_signature(Bytes file, std::string_view signature);

}  // namespace npusim::driver::tflite
