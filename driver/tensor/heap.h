// The allocator of tensors' device memory.
#pragma once

#include <npusim/model/memory.h>

#include <cstdint>
#include <map>
#include <set>
#include <string_view>
#include <utility>

namespace npusim::driver {

// Best fit over chunks that it maps as it needs them. Unowned bytes follow each allocation, so that
// an overrun lands in no other tensor.
class TensorHeap {
 public:
  static constexpr std::uint64_t kAlignment = 16;
  static constexpr std::uint64_t kChunkBytes = std::uint64_t{1} << 18;

  explicit TensorHeap(Memory& memory) : memory_(memory) {}
  ~TensorHeap();
  TensorHeap(const TensorHeap&) = delete;
  TensorHeap& operator=(const TensorHeap&) = delete;

  // Returns poisoned bytes. Throws Error, with the name, if memory is exhausted.
  ByteRange allocate(std::string_view name, std::uint64_t bytes);
  void release(ByteRange range);

  std::uint64_t live_bytes() const { return live_bytes_; }
  std::uint64_t reserved_bytes() const { return reserved_bytes_; }

 private:
  void grow(std::string_view name, std::uint64_t bytes);
  void map_chunk(std::uint64_t bytes);
  void unmap_chunk(ByteRange chunk);
  void add_gap(ByteRange gap);
  void remove_gap(ByteRange gap);

  Memory& memory_;
  std::map<std::uint64_t, std::uint64_t> chunks_;  // begin to end
  std::map<std::uint64_t, std::uint64_t> gaps_;
  std::set<std::pair<std::uint64_t, std::uint64_t>> gaps_by_size_;  // size and begin
  ByteRange spare_chunk_;  // one that is unused but stays mapped, as it will soon be needed
  std::uint64_t live_bytes_ = 0;
  std::uint64_t reserved_bytes_ = 0;
};

}  // namespace npusim::driver
