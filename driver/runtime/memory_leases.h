#pragma once

#include <npusim/model/memory.h>

#include <string>
#include <vector>

namespace npusim::driver {

// Buffers and descriptors that are given back when this object ends.
class MemoryLeases {
 public:
  explicit MemoryLeases(Memory& memory) : memory_(memory) {}
  MemoryLeases(const MemoryLeases&) = delete;
  MemoryLeases& operator=(const MemoryLeases&) = delete;

  ~MemoryLeases() {
    for (const DescriptorId id : descriptors_) memory_.release(id);
    for (const std::uint64_t address : buffers_) memory_.unmap(address);
  }

  // Maps a buffer, and describes all of it as untyped bytes.
  ByteRange map(const std::string& name, std::uint64_t bytes, StorageDescriptor::Role role) {
    buffers_.push_back(memory_.map(name, bytes));
    const ByteRange range{buffers_.back(), buffers_.back() + bytes};
    const Shape shape{static_cast<std::int64_t>(bytes)};
    describe({.name = name,
              .range = range,
              .role = role,
              .shape = shape,
              .padded_shape = shape,
              .strides = {1}});
    return range;
  }

  void describe(const StorageDescriptor& descriptor) {
    descriptors_.push_back(memory_.describe(descriptor));
  }

 private:
  Memory& memory_;
  std::vector<std::uint64_t> buffers_;
  std::vector<DescriptorId> descriptors_;
};

}  // namespace npusim::driver
