#pragma once

#include <npusim/driver/program.h>

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "driver/codegen/target.h"

namespace npusim::driver {

class FilterEncoder {
 public:
  // The channels from `first_channel` on, as many as the operation has. The filter keeps the
  // result.
  static std::shared_ptr<const EncodedFilter> encode(const Filter& filter, const NpuConfig& config,
                                                     const KernelOperation& op, int first_channel);
  // Frees the encodings that the filter keeps.
  static void forget(const Filter& filter);
};

}  // namespace npusim::driver
