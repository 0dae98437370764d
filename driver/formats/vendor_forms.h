// Models as vendors' tools ship them: a bare command stream beside its constants, or a model file
// inside a flash image.
#pragma once

#include <npusim/driver/model.h>

#include <optional>
#include <string>

#include "model/base/bytes.h"

namespace npusim::driver {

// The file is a driver payload or bare command words, as bytes or among the arrays of C source.
// Absent if it is neither. Throws Error.
std::optional<Model> read_bare_stream(ByteSpan file, const LoadOptions& options);

// Whether a .tflite or a .pte seems to start somewhere after the first byte.
bool is_flash_image(ByteSpan file);
// Throws Error unless just one compiled model does.
Model read_flash_image(ByteSpan image, const std::string& source, const LoadOptions& options);

// A bare stream can be listed without its constants, and timed without a layout. Throws Error if it
// is to run without the first, or to have its use of memory checked without the second.
void require_whole_stream(const Model& model, bool checks_memory);

}  // namespace npusim::driver
