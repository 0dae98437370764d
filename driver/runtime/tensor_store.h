// The present values of a model's tensors. Each lies in device memory, in the memory that the
// program plans for the host, or in an array of its own.
#pragma once

#include <npusim/driver/model.h>
#include <npusim/model/memory.h>

#include <array>
#include <optional>
#include <vector>

#include "model/base/bytes.h"

namespace npusim::driver {

class TensorStore {
 public:
  using Regions = std::array<ByteRange, kRegionCount>;

  // All three must outlive it.
  TensorStore(const Model& model, Memory& memory, const Regions& regions);

  // Gives every tensor that the host holds, and every variable, its initial value.
  void reset();

  // In row-major order.
  Array read(int tensor) const;
  void write(int tensor, Bytes bytes);
  // In the order in which the tensor lies in memory.
  Bytes read_stored(int tensor) const;
  void write_stored(int tensor, Bytes bytes);
  // The tensor's own row-major array. Null if it has none, and must be copied.
  Array* own_array(int tensor);

  // A value is unknown if it depends on an operator that was skipped. A write makes it known.
  bool is_known(int tensor) const;
  void set_known(int tensor, bool known);

  std::uint64_t address_of(const Placement& placement) const {
    return regions_[placement.region].begin + placement.offset;
  }

 private:
  Bytes initial_bytes(int tensor) const;

  const Model& model_;
  Memory& memory_;
  const Regions& regions_;
  Bytes planned_;
  std::vector<std::optional<Array>> own_;  // by tensor
  std::vector<bool> unknown_tensors_;
  // By byte, since planned tensors may be views of each other. Empty until one is unknown.
  std::vector<bool> unknown_planned_;
};

}  // namespace npusim::driver
