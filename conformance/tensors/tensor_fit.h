// Users' arrays against a model's tensors. A misfit is an Error that says what would fit.
#pragma once

#include <npusim/driver/model.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace npusim::conformance {

using Notes = std::vector<std::string>;

// What quantizing did to the float data of one tensor.
struct Clipping {
  DataType type = DataType::Float32;
  std::int64_t values = 0;
  std::int64_t clipped = 0;  // those outside the tensor's range

  void operator+=(const Clipping& other) {
    if (other.values > 0) type = other.type;
    values += other.values;
    clipped += other.clipped;
  }
};
// Adds nothing if no value was quantized.
void add_clipping_note(const Clipping& clipping, const driver::ModelTensor& tensor, Notes& notes);

// Gives the array the tensor's shape, from which it may differ in dimensions of size 1. Float data
// for a quantized tensor is quantized, with a note.
Array fit_input(Array array, const driver::ModelTensor& tensor, Notes& notes);
// The same, but it counts in the place of the note.
Array fit_input(Array array, const driver::ModelTensor& tensor, Clipping& clipping);
// One for each of the model's inputs.
std::vector<Array> fit_inputs(const driver::Model& model, std::vector<Array> inputs, Notes& notes);
// As fit_input(), without quantizing. If the tensor's type is unknown, any of its size fits.
Array fit_expected(Array array, const driver::ModelTensor& tensor);

// A .npy file as it is, or else raw bytes of exactly the tensor's size.
Array parse_tensor_file(driver::Bytes file, const driver::ModelTensor& tensor);
// Reads a tensor file, after its size or header has shown that it can fit. It is not fitted yet.
Array read_tensor_file(const std::string& path, const driver::ModelTensor& tensor,
                       const std::string& folder = {});
// Where a tensor file or a stack of them can be read from, even if it is a pipe. Needs a ledger.
std::string seekable_tensor_file(const std::string& path, const driver::ModelTensor& tensor);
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
