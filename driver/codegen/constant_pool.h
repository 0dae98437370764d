#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

namespace npusim::driver {

// The constants of a program. Equal ones are stored once.
class ConstantPool {
 public:
  // Returns an offset that is a multiple of 16.
  std::uint64_t add(std::span<const std::uint8_t> constant);
  const std::vector<std::uint8_t>& bytes() const { return bytes_; }

 private:
  std::vector<std::uint8_t> bytes_;
  std::unordered_map<std::size_t, std::uint64_t> offsets_;  // by hash
};

}  // namespace npusim::driver
