// Memory images as Verilog's $readmemh reads and $writememh writes them.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace npusim::traces {

// One byte per word, 16 to a line.
std::string to_memory_image(std::span<const std::uint8_t> bytes);

class MemoryImageReader {
 public:
  struct Piece {
    std::uint64_t offset = 0;  // in bytes
    std::vector<std::uint8_t> bytes;
  };

  // Words have `word_bytes` bytes, and go into memory little-endian.
  MemoryImageReader(std::unique_ptr<std::istream> input, int word_bytes);
  ~MemoryImageReader();

  // The next stretch of known bytes: an @address, or an x or z digit, ends one. Throws Error with
  // the line number.
  std::optional<Piece> next();

 private:
  [[noreturn]] void fail(const std::string& cause) const;
  void skip_comment();
  std::string next_token();
  bool read_word();

  std::unique_ptr<std::istream> input_;
  int word_bytes_;
  std::uint64_t line_ = 1;
  std::uint64_t offset_ = 0;                       // of word_.back()
  std::vector<std::optional<std::uint8_t>> word_;  // the bytes not yet taken, highest first
};

}  // namespace npusim::traces
