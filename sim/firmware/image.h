// Firmware images: ELF files and Intel HEX.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/base/bytes.h"

namespace npusim::sim::firmware {

struct Symbol {
  std::string name;  // as the linker spells it
  std::uint32_t address = 0;
  std::uint32_t bytes = 0;
  bool is_function = false;

  std::string readable_name() const;
  std::uint64_t end() const { return std::uint64_t{address} + bytes; }
};

class Image {
 public:
  struct Segment {
    std::uint32_t address = 0;  // the physical one
    std::size_t offset = 0;
    std::size_t bytes = 0;
  };

  // Throws Error.
  explicit Image(std::vector<std::uint8_t> file);

  const std::vector<Segment>& segments() const { return segments_; }
  ByteSpan bytes_of(const Segment& segment) const {
    return ByteSpan(bytes_).subspan(segment.offset, segment.bytes);
  }
  const std::optional<std::uint32_t>& entry() const { return entry_; }

  // The smallest function or variable that holds the address under either alias, or null.
  const Symbol* symbol_at(std::uint64_t address) const;
  // "0x100002a4 (main+0x12)"
  std::string place(std::uint64_t address) const;

 private:
  void read_elf();
  void read_hex();

  std::vector<std::uint8_t> bytes_;
  std::vector<Segment> segments_;
  std::optional<std::uint32_t> entry_;
  std::vector<Symbol> symbols_;
};

}  // namespace npusim::sim::firmware
