#include "sim/firmware/board_memory.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "model/base/text.h"

namespace npusim::sim::firmware {

BoardMemory::BoardMemory(const Board& board)
    : board_(board), file_(checked(memfd_create("board", MFD_CLOEXEC), "make the board's memory")) {
  for (const Ram& ram : board.memories) file_bytes_ += ram.bytes;
  checked(ftruncate(file(), static_cast<off_t>(file_bytes_)), "size the board's memory");
  void* mapped = mmap(nullptr, file_bytes_, PROT_READ | PROT_WRITE, MAP_SHARED, file(), 0);
  checked(mapped == MAP_FAILED ? -1 : 0, "map the board's memory");
  bytes_ = static_cast<std::uint8_t*>(mapped);
}

BoardMemory::~BoardMemory() { munmap(bytes_, file_bytes_); }

std::uint32_t BoardMemory::file_offset(const Ram& ram) const {
  std::uint32_t offset = 0;
  for (const Ram* before = board_.memories.data(); before != &ram; ++before) {
    offset += before->bytes;
  }
  return offset;
}

std::span<std::uint8_t> BoardMemory::bytes(std::uint64_t address, std::uint64_t count) const {
  const Ram* ram = board_.ram_at(address);
  if (ram == nullptr) {
    throw Error(fmt::format("the {} has no memory at {:#x}; it has {}", board_.name, address,
                            board_.memory_list()));
  }
  const std::uint64_t offset = non_secure(address) - ram->address;
  if (count > ram->bytes - offset) {
    throw Error(fmt::format("{} bytes at {:#x} end {} bytes past the {} of the {}'s {}", count,
                            address, count - (ram->bytes - offset), byte_size(ram->bytes),
                            board_.name, ram->name));
  }
  return {bytes_ + file_offset(*ram) + offset, count};
}

std::uint32_t BoardMemory::word(std::uint64_t address) const {
  std::uint32_t value = 0;
  const Ram* ram = board_.ram_at(address);
  if (ram != nullptr && ram == board_.ram_at(address + sizeof value - 1)) {
    std::memcpy(&value, bytes(address, sizeof value).data(), sizeof value);
  }
  return value;
}

void BoardMemory::load(const std::string& name, std::uint64_t address, ByteSpan contents) {
  const std::span<std::uint8_t> target = bytes(address, contents.size());
  if (contents.empty()) return;
  const ByteRange range = {non_secure(address), non_secure(address) + contents.size()};
  for (const Buffer& other : loaded_) {
    if (!other.range.overlaps(range)) continue;
    throw Error(fmt::format("its {} bytes at {:#x} overlap {}, which fills {:#x} to {:#x}",
                            contents.size(), address, other.name, other.range.begin,
                            other.range.end - 1));
  }
  std::ranges::copy(contents, target.begin());
  loaded_.push_back({name, range});
}

void BoardMemory::load(const std::string& name, const Image& image) {
  constexpr std::size_t kMaxSegments = 4096;
  if (image.segments().size() > kMaxSegments) {
    throw Error(
        fmt::format("it has {} segments; the limit is {}", image.segments().size(), kMaxSegments));
  }
  for (const Image::Segment& segment : image.segments()) {
    load("a segment of " + name, segment.address, image.bytes_of(segment));
  }
}

std::uint32_t BoardMemory::find_vector_table(const Image& image) const {
  constexpr std::uint32_t kTableAlignment = 128;
  const auto reset_handler = [&](std::uint32_t table) { return word(std::uint64_t{table} + 4); };
  const auto starts_image = [&](std::uint32_t table) {
    return image.entry() && table % kTableAlignment == 0 &&
           reset_handler(table) == (*image.entry() | 1);
  };
  if (starts_image(board_.vector_table)) return board_.vector_table;
  for (const Image::Segment& segment : image.segments()) {
    if (starts_image(segment.address)) return segment.address;
  }
  if (reset_handler(board_.vector_table) != 0) return board_.vector_table;
  throw Error(fmt::format("it has no vector table at {:#x}, where the {} starts",
                          board_.vector_table, board_.name));
}

void BoardMemory::lend_to(Memory& memory) const {
  for (const Ram& ram : board_.memories) {
    if (!ram.npu_reaches) continue;
    const std::span<std::uint8_t> whole = bytes(ram.address, ram.bytes);
    memory.map_borrowed(std::string(ram.name), ram.address, whole);
    if (ram.address >= kDdrAddress) continue;
    memory.map_borrowed(fmt::format("secure {}", ram.name), ram.address + kSecureAlias, whole);
  }
}

}  // namespace npusim::sim::firmware
