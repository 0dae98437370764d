// Decides which layers are wrong, as opposed to fused away or fed wrong values by an earlier one.
#pragma once

#include <cstddef>
#include <vector>

#include "conformance/sources/tflite/debug_database.h"
#include "conformance/verify/alignment.h"

namespace npusim::conformance {

// A tensor that differs although the reference was given the device's values for earlier ones.
struct Divergence {
  int tensor = 0;
  std::vector<int> layers;  // its operator, and those whose results cannot be told from it
  Array expected;
  Array actual;
  int piece = -1;  // that wrote the first wrong element
};

struct Diagnosis {
  std::vector<Divergence> divergences;  // in the source's order
  Alignment alignment;                  // with the divergences assumed
  bool stopped_early = false;
};

// If an output of the device differs from the reference's, there is at least one divergence. The
// database may be null.
Diagnosis diagnose(const Runs& runs, const DebugDatabase* database, std::size_t most_divergences);

}  // namespace npusim::conformance
