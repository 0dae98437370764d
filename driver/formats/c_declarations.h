// The arrays of numbers that C or C++ source declares, of any element type.
#pragma once

#include <npusim/driver/tflite.h>
#include <npusim/model/array.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace npusim::driver {

struct CArray {
  std::string name;
  DataType type = DataType::UInt8;  // also where the type's name is not a known one
  Bytes bytes;                      // as far as they could be read
  std::string problem;              // with its line, if the list is not whole
  std::string declaration;          // its text, if it was asked for by name

  // Throws Error with the problem, if there is one.
  const Bytes& whole_bytes() const;
};

// Nested lists are laid end to end. With a name, gives only the arrays that have it.
std::vector<CArray> c_arrays(std::string_view source, std::string_view name = {});

// "weights (464 bytes), input (256 bytes)"
std::string listed_arrays(std::span<const CArray> arrays);

// For a path FILE:NAME that does not exist, where FILE does: the declaration of that array, which
// can be read as if it were a file. Throws Error if FILE has no such array.
std::optional<Bytes> read_named_array(const std::string& path);

// The one array that can be the tensor, in the tensor's shape. An array of bytes is the tensor's
// raw data or a .npy file; any other keeps its own type. Throws Error.
Array parse_c_tensor(std::string_view source, DataType type, const Shape& shape);

}  // namespace npusim::driver
