#pragma once

#include <flatbuffers/flatbuffers.h>
#include <npusim/driver/tflite.h>

#include "driver/formats/flatbuffer_copier.h"

namespace npusim::driver::tflite {

// "CONV_2D" for 3.
std::string builtin_operator_name(int code);

// Verifies and reads the options table of the given BuiltinOptions type. Throws Error.
Options read_options(int type, const flatbuffers::Table& table, flatbuffers::Verifier& verifier,
                     FlatBufferCopier& copier);

}  // namespace npusim::driver::tflite
