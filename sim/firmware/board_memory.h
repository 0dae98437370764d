#pragma once

#include <npusim/model/memory.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "model/base/bytes.h"
#include "sim/firmware/board.h"
#include "sim/firmware/descriptor.h"
#include "sim/firmware/image.h"

namespace npusim::sim::firmware {

// All of a board's memories, one after another in a sparse file that QEMU maps too. Its functions
// take addresses under either alias, and throw Error.
class BoardMemory {
 public:
  // The board must outlive it.
  explicit BoardMemory(const Board& board);
  ~BoardMemory();
  BoardMemory(const BoardMemory&) = delete;
  BoardMemory& operator=(const BoardMemory&) = delete;

  const Board& board() const { return board_; }
  int file() const { return file_.get(); }
  std::uint64_t file_bytes() const { return file_bytes_; }
  std::uint32_t file_offset(const Ram& ram) const;

  // They must lie in one memory.
  std::span<std::uint8_t> bytes(std::uint64_t address, std::uint64_t count) const;
  // 0 outside the memories.
  std::uint32_t word(std::uint64_t address) const;

  // Refuses bytes that something else was loaded to.
  void load(const std::string& name, std::uint64_t address, ByteSpan contents);
  void load(const std::string& name, const Image& image);
  // Where the CPU starts: at the board's own place for a vector table, unless the image's entry
  // point shows that its table is elsewhere.
  std::uint32_t find_vector_table(const Image& image) const;

  // Maps what the NPU can reach. This object must outlive those mappings' last use.
  void lend_to(Memory& memory) const;

 private:
  const Board& board_;
  std::uint64_t file_bytes_ = 0;
  Descriptor file_;
  std::uint8_t* bytes_ = nullptr;
  std::vector<Buffer> loaded_;  // at non-secure addresses
};

}  // namespace npusim::sim::firmware
