// Random int8 source models of the operators that `npusim compile` takes.
#pragma once

#include <npusim/driver/tflite.h>

#include <deque>
#include <string>

#include "conformance/suites/choices.h"

namespace npusim::conformance {

class RandomModel {
 public:
  explicit RandomModel(Choices& choices);
  RandomModel(const RandomModel&) = delete;
  RandomModel& operator=(const RandomModel&) = delete;

  const driver::tflite::Graph& graph() const { return graph_; }
  const std::vector<Array>& inputs() const { return inputs_; }

 private:
  using Quantization = driver::tflite::Quantization;
  using Options = driver::tflite::Options;

  int tensor(Shape shape, Quantization quantization, DataType type = DataType::Int8);
  int constant(Array values, Quantization quantization = {});
  int indices(const Shape& values, Shape shape = {});
  int input(const Shape& shape, const Quantization& quantization);
  int add(std::string name, std::vector<int> operands, Shape shape, Quantization quantization,
          Options options = {});
  Shape shape_of(int index) const { return graph_.tensors[index].shape; }
  Quantization quantization_of(int index) const { return graph_.tensors[index].quantization; }

  Array noise(Shape shape, int low = -128, int high = 127);
  Quantization any_quantization();
  Options any_activation();
  int any_operand();
  int partner(const Shape& shape, const Quantization& quantization);
  std::vector<int> with_parameters(int x, const Shape& weights, int channel_axis);
  Shape slide(Shape shape, const Shape& extents, Options& options);

  int any_operator(int x);
  int convolution(int x);
  int fully_connected(int x);
  int pool(int x);
  int mean(int x);
  int binary(int x);
  int unary(int x);
  int reshape(int x);
  int transpose(int x);
  int strided_slice(int x);
  int concatenation(int x);
  int pad(int x);

  Choices& choices_;
  driver::tflite::Graph graph_;
  std::deque<Array> constants_;  // that the graph points into
  std::vector<Array> inputs_;
  std::vector<int> values_;  // the tensors that may be read, all of rank 4
};

}  // namespace npusim::conformance
