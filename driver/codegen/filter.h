#pragma once

#include <npusim/driver/program.h>

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "model/weights/weight_order.h"

namespace npusim::driver {

// Each core's scale records and weight stream in one piece, so that one DMA moves them.
struct EncodedFilter {
  std::vector<std::uint8_t> bytes;
  std::array<ByteRange, 2> scales;
  std::array<ByteRange, 2> weights;
};

class FilterEncoder {
 public:
  // The channels from `first_channel` on, as many as the geometry has. The filter keeps the result.
  static std::shared_ptr<const EncodedFilter> encode(const Filter& filter,
                                                     const WeightGeometry& geometry,
                                                     int first_channel);
  // Frees the encodings that the filter keeps.
  static void forget(const Filter& filter);
};

}  // namespace npusim::driver
