// For a tensor that was not found exactly: the pieces that may be a wrong version of it.
#pragma once

#include <vector>

#include "conformance/sources/tflite/debug_database.h"
#include "conformance/verify/alignment.h"

namespace npusim::conformance {

struct Suspect {
  Cover cover;
  bool exact = false;         // no value differs: the pieces only came in an unusual order
  bool by_structure = false;  // the layer's usual operations, reading the layer's inputs
  bool by_values = false;     // too like the tensor for chance
  bool indirect = false;      // unexplained pieces lie between it and the layer's inputs
  double score = 0;
};

// Best first. The database may be null.
std::vector<Suspect> find_suspects(const Runs& runs, const Alignment& alignment, int tensor,
                                   const DebugDatabase* database);

}  // namespace npusim::conformance
