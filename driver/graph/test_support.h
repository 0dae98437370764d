// For tests of graphs.
#pragma once

#include <npusim/driver/compiler.h>
#include <npusim/driver/kernels.h>
#include <npusim/driver/session.h>
#include <npusim/model/sanitizer.h>

#include <random>

#include "driver/formats/test_support.h"

namespace npusim::test {

inline Array seeded_codes(const Shape& shape, unsigned seed, DataType type = DataType::Int8) {
  std::mt19937 random(seed);
  Array codes = Array::zeros(type, shape);
  for (std::uint8_t& byte : codes.bytes) byte = random();
  return codes;
}

// The outputs keep about the spread of the inputs.
inline driver::Weights seeded_weights(const Shape& shape, unsigned seed) {
  const float scale = 0.012F / std::sqrt(static_cast<float>(element_count(shape)) / shape[0]);
  return {seeded_codes(shape, seed), driver::Quantizer::per_tensor(scale, 0)};
}

// Fails the test for any finding of the sanitizer.
inline std::vector<Array> sanitized_outputs(const driver::Model& model,
                                            const std::vector<Array>& inputs) {
  const std::unique_ptr<Device> device = make_fast_device(model.config);
  const Sanitizer sanitizer(*device);
  std::vector<Array> outputs =
      driver::Session(model, *device, {.poison_scratch = true}).run(inputs);
  for (const Finding& finding : sanitizer.findings()) ADD_FAILURE() << finding.message();
  return outputs;
}

// A function of one tensor as a graph, with what the tensor calls gave.
struct CapturedFunction {
  using Function = std::function<std::vector<driver::Tensor>(const driver::Tensor&)>;

  CapturedFunction(const Shape& shape, const Function& function, DataType type = DataType::Int8)
      : input(seeded_codes(shape, 1, type)) {
    const driver::Context context(make_fast_device({}));
    const auto quantizer = driver::Quantizer::per_tensor(0.03F, type == DataType::Int16 ? 0 : 5);
    graph = driver::graph::capture({context.upload(input, quantizer, "x")},
                                   [&](const std::vector<driver::Tensor>& inputs) {
                                     std::vector<driver::Tensor> results = function(inputs[0]);
                                     for (const driver::Tensor& result : results)
                                       expected.push_back(result.download());
                                     return results;
                                   });
  }

  // Checks the graph's outputs with and without fusion, and returns the fused result.
  driver::graph::Compilation compile_exactly(driver::graph::CompileOptions options = {}) const {
    driver::graph::Compilation result;
    for (const bool fuse : {false, true}) {
      options.fuse = fuse;
      result = driver::graph::compile(graph, options);
      EXPECT_TRUE(sanitized_outputs(result.model, {input}) == expected) << to_string(result.graph);
    }
    return result;
  }

  Array input;
  std::vector<Array> expected;
  driver::graph::Graph graph;
};

}  // namespace npusim::test
