// Between row-major order and the order in which a tensor's axes lie in memory.
#pragma once

#include <npusim/driver/model.h>

namespace npusim::driver {

// The sizes from the outermost axis in memory to the innermost.
Shape shape_in_memory(const ModelTensor& tensor);

// Both take the tensor's number of bytes.
Bytes to_memory_order(const ModelTensor& tensor, Bytes row_major);
Bytes from_memory_order(const ModelTensor& tensor, Bytes stored);

}  // namespace npusim::driver
