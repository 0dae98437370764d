// The results of some samples, as a worker hands them to the process that forked it.
#pragma once

#include <npusim/model/array.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "conformance/tensors/tensor_fit.h"
#include "model/base/bytes.h"

namespace npusim::conformance {

// Enough samples to hide the hand-over, and few enough that workers end together and a batch with
// these outputs stays small.
std::int64_t batch_size(std::int64_t samples, int workers, std::span<const Array> outputs);

void append_to_batch(std::string& batch, std::span<const Clipping> inputs,
                     std::span<const Array> outputs);
// Both vectors already have an entry for each tensor.
void read_from_batch(ByteReader& batch, std::vector<Clipping>& inputs, std::vector<Array>& outputs);

}  // namespace npusim::conformance
