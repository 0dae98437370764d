#pragma once

#include <flatbuffers/flatbuffers.h>
#include <npusim/driver/tflite.h>

#include <cstdint>
#include <span>
#include <string>

#include "driver/formats/flatbuffer_copier.h"

namespace npusim::driver::tflite {

// "CONV_2D" for 3.
std::string builtin_operator_name(int code);

// Verifies and reads the options table of the given BuiltinOptions type. Throws Error.
Options read_options(int type, const flatbuffers::Table& table, flatbuffers::Verifier& verifier,
                     FlatBufferCopier& copier);

// The numbers and flags of a custom operator's FlexBuffer map; none if the bytes are no such map.
Options read_custom_options(std::span<const std::uint8_t> bytes, FlatBufferCopier& copier);

}  // namespace npusim::driver::tflite
