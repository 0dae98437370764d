// A model embedded in C or C++ source, as `xxd -i` and firmware build scripts write it.
#pragma once

#include <npusim/driver/tflite.h>

#include <string_view>

#include "model/base/bytes.h"

namespace npusim::driver {

// Whether the file is text with a braced list or a string in it.
bool looks_like_c_source(ByteSpan file);

// The bytes of the source's model: the one array that holds a model file, or else the longest.
// Throws Error with the line number.
Bytes parse_c_array(std::string_view source);

}  // namespace npusim::driver
