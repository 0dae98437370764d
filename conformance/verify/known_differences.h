// Where Vela, TFLite and the reference are known to disagree.
#pragma once

#include <npusim/conformance/mismatch.h>
#include <npusim/driver/tflite.h>

#include <string_view>

namespace npusim::conformance {

// Why Vela's result for the operator may differ in this way. Empty if no cause is known.
std::string_view known_difference(const driver::tflite::Graph& graph, int operator_index,
                                  const Mismatch& mismatch);
// Why TFLite's interpreter may disagree with both the reference and the device, or empty.
std::string_view tflite_caveat(const driver::tflite::Graph& graph, int operator_index);

}  // namespace npusim::conformance
