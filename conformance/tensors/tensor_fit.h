// Users' arrays against a model's tensors. A misfit is an Error that says what would fit.
#pragma once

#include <npusim/driver/model.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace npusim::conformance {

using Notes = std::vector<std::string>;

// Gives the array the tensor's shape, from which it may differ in dimensions of size 1. Float data
// for a quantized tensor is quantized, with a note.
Array fit_input(Array array, const driver::ModelTensor& tensor, Notes& notes);
// One for each of the model's inputs.
std::vector<Array> fit_inputs(const driver::Model& model, std::vector<Array> inputs, Notes& notes);
// As fit_input(), without quantizing. If the tensor's type is unknown, any of its size fits.
Array fit_expected(Array array, const driver::ModelTensor& tensor);

// A .npy file as it is, or else raw bytes of exactly the tensor's size.
Array parse_tensor_file(driver::Bytes file, const driver::ModelTensor& tensor);
// Read and fit one file. A relative path counts from `folder`, if that is given.
Array load_input(const std::string& path, const driver::ModelTensor& tensor, Notes& notes,
                 const std::string& folder = {});
Array load_expected(const std::string& path, const driver::ModelTensor& tensor,
                    const std::string& folder = {});

// Throws unless there is one of the things called `what` ("input") for each tensor.
void check_tensor_count(const driver::Model& model, std::span<const int> tensors, std::size_t given,
                        std::string_view what);

// The same on every machine. Integers of up to 16 bits cover their range, and floats -1 to 1.
std::vector<Array> random_inputs(const driver::Model& model, std::uint64_t seed);

// "int8 [1, 49, 10, 1]"
std::string type_and_shape(DataType type, const Shape& shape);

}  // namespace npusim::conformance
