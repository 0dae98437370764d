// What verify needs to know about a kind of source model, beyond the results of its operators.
#pragma once

#include <npusim/conformance/mismatch.h>
#include <npusim/driver/model.h>
#include <npusim/driver/tflite.h>
#include <npusim/model/operation.h>

#include <span>
#include <string>
#include <string_view>

namespace npusim::conformance {

// What a compiler can make of a source operator.
enum class LayerRole {
  Reshape,    // the same bytes
  Movement,   // copies, or nothing but the addressing of a neighbour
  Clamp,      // an operation of its own, or the output stage of the one before
  Function,   // the same, through a table
  Weighted,   // one convolution, in stripes and slices
  Plain,      // one pool or elementwise operation
  Composite,  // any number of operations
};

class Language {
 public:
  using Graph = driver::tflite::Graph;
  using Operator = driver::tflite::Operator;

  virtual ~Language() = default;

  virtual std::string_view name() const = 0;  // "TFLite"
  virtual LayerRole role(const Graph& graph, const Operator& op) const = 0;
  // Whether a Weighted or Plain layer usually becomes this kind of operation.
  virtual bool usually_becomes(const Operator& op, OpKind kind) const = 0;
  // Why Vela's result for the layer may differ in this way. Empty if no cause is known.
  virtual std::string_view known_difference(const Graph& graph, int layer,
                                            const Mismatch& mismatch) const = 0;
  // Why the language's own interpreter may disagree with both sides, or empty.
  virtual std::string_view caveat(const Graph& /*graph*/, int /*layer*/) const { return {}; }
  // Why the language defines no result for the layer on these operands, or empty.
  virtual std::string undefined_result(const Graph& /*graph*/, int /*layer*/,
                                       std::span<Array* const> /*operands*/) const {
    return {};
  }
  // Brings random inputs into the ranges that the graph needs, such as those of indices.
  virtual void confine(const Graph& /*graph*/, std::span<Array> /*inputs*/) const {}
};

const Language& tflite_language();
const Language& tosa_language();
const Language& language_of(const driver::tflite::Graph& graph);

// Takes a .tflite or a .tosa. Throws Error, also for a compiled model and for an operator that the
// reference lacks.
driver::tflite::Graph load_source(const std::string& path);
// Of a source with several signatures, the one that the compiled model is. Throws Error.
driver::tflite::Graph signature_like(driver::tflite::Graph source, const driver::Model& compiled);

// The name under which the user knows a layer: its PyTorch node, or else its result's.
std::string layer_name(const driver::tflite::Graph& graph, int layer);

}  // namespace npusim::conformance
