// What a device computed, in the terms that a trace stores and compares.
#pragma once

#include <npusim/model/memory.h>
#include <npusim/model/operation.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "model/sanitizer/range_map.h"
#include "traces/event.h"

namespace npusim::traces {

// The hash of what a command that has just completed wrote. `chained` is what
// DeviceObserver::on_chained_result() gave last.
ResultEvent result_of(const Command& command, const Memory& memory,
                      std::span<const std::uint8_t> chained);

// The newest descriptor of each byte. A host loads inputs just before it describes them and reads
// outputs just after it releases them, so releases do not count.
class TensorNames {
 public:
  void add(const StorageDescriptor& descriptor) { newest_.assign(descriptor.range, descriptor); }
  void forget(ByteRange range) { newest_.erase(range); }
  const StorageDescriptor* find(std::uint64_t address) const { return newest_.find(address); }

 private:
  RangeMap<StorageDescriptor> newest_;
};

// The first byte that differs, as an element of the tensor if there is one. The two spans have
// the same size, start at `address` and are not equal.
std::string describe_difference(std::uint64_t address, std::span<const std::uint8_t> first,
                                std::span<const std::uint8_t> second, const TensorNames& names,
                                std::string_view first_name, std::string_view second_name);

// "ends at STOP", "faults with bus-error at 0x40"
std::string describe_ending(const StreamEndEvent& end);

}  // namespace npusim::traces
