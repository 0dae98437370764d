// Reads a .tosa file, of version 1.0 or 1.1, into the structs of a source graph.
#pragma once

#include <npusim/driver/tflite.h>

#include "model/base/bytes.h"

namespace npusim::driver::tosa {

// Operators keep their places in the file, and attributes have the specification's names. CONST
// and CONST_SHAPE have no outputs here: those are constant tensors. int4 is widened to int8, and
// int48 to int64. The blocks of a branch or a loop are the subgraphs that its options "first" and
// "second" number. Each tensor is written once, before it is read. Throws Error.
tflite::Graph parse(ByteSpan file);

}  // namespace npusim::driver::tosa
