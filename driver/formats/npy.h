// The pieces of NumPy's .npy format.
#pragma once

#include <npusim/model/array.h>

#include <string>

#include "model/base/bytes.h"

namespace npusim::driver {

// No plain array comes near this.
inline constexpr std::size_t kMaxNpyHeaderBytes = 1 << 16;

struct NpyHeader {
  std::string descriptor;  // "<i2"
  bool fortran_order = false;
  Shape shape;
  std::size_t data_offset = 0;

  // Throws Error for a type that an Array cannot hold.
  DataType type() const;
  // Throws Error unless that many bytes after the header are exactly the array.
  void check_data_size(std::uint64_t bytes) const;
};

// Needs only the start of the file. Throws Error.
NpyHeader parse_npy_header(ByteSpan file);
// The array in native byte order and C order.
Array decode_npy_data(const NpyHeader& header, ByteSpan data);
// Everything that precedes the data in a version 1 file.
std::string npy_header_bytes(DataType type, const Shape& shape);

}  // namespace npusim::driver
