#include "driver/tensor/heap.h"

#include <npusim/model/error.h>

#include "driver/shapes/refusal.h"
#include "model/base/integers.h"

namespace npusim::driver {
namespace {

std::uint64_t with_guard_bytes(std::uint64_t bytes) {
  return round_up(bytes, TensorHeap::kAlignment) + TensorHeap::kAlignment;
}

}  // namespace

TensorHeap::~TensorHeap() {
  for (const auto& [begin, end] : chunks_) memory_.unmap(begin);
}

ByteRange TensorHeap::allocate(std::string_view name, std::uint64_t bytes) {
  const std::uint64_t needed = with_guard_bytes(bytes);
  if (gaps_by_size_.lower_bound({needed, 0}) == gaps_by_size_.end()) grow(name, bytes);
  const auto [size, begin] = *gaps_by_size_.lower_bound({needed, 0});
  if (begin == spare_chunk_.begin) spare_chunk_ = {};
  remove_gap({begin, begin + size});
  if (size > needed) add_gap({begin + needed, begin + size});
  live_bytes_ += bytes;
  memory_.poison({begin, begin + bytes});
  return {begin, begin + bytes};
}

void TensorHeap::release(ByteRange range) {
  live_bytes_ -= range.size();
  const auto [chunk_begin, chunk_end] = *std::prev(chunks_.upper_bound(range.begin));
  const ByteRange chunk = {chunk_begin, chunk_end};
  ByteRange gap = {range.begin, range.begin + with_guard_bytes(range.size())};
  if (const auto after = gaps_.find(gap.end); after != gaps_.end() && gap.end != chunk.end) {
    gap.end = after->second;
    remove_gap({after->first, after->second});
  }
  if (auto before = gaps_.lower_bound(gap.begin);
      gap.begin != chunk.begin && before != gaps_.begin() && (--before)->second == gap.begin) {
    gap.begin = before->first;
    remove_gap({before->first, before->second});
  }
  add_gap(gap);
  if (gap != chunk) return;
  if (chunk.size() == kChunkBytes && spare_chunk_.empty()) {
    spare_chunk_ = chunk;
  } else {
    unmap_chunk(chunk);
  }
}

void TensorHeap::grow(std::string_view name, std::uint64_t bytes) {
  const std::uint64_t needed = with_guard_bytes(bytes);
  try {
    return map_chunk(std::max(needed, kChunkBytes));
  } catch (const Error&) {
    // Near the limit, the spare chunk is given up and no more is asked for than is needed.
    if (!spare_chunk_.empty()) unmap_chunk(std::exchange(spare_chunk_, {}));
  }
  try {
    map_chunk(needed);
  } catch (const Error& error) {
    refuse_call("out of device memory: '{}' needs {} bytes, and live tensors hold {} ({})", name,
                bytes, live_bytes_, error.what());
  }
}

void TensorHeap::map_chunk(std::uint64_t bytes) {
  const std::uint64_t begin = memory_.map("tensors", bytes);
  chunks_[begin] = begin + bytes;
  reserved_bytes_ += bytes;
  add_gap({begin, begin + bytes});
}

void TensorHeap::unmap_chunk(ByteRange chunk) {
  remove_gap(chunk);
  chunks_.erase(chunk.begin);
  reserved_bytes_ -= chunk.size();
  memory_.unmap(chunk.begin);
}

void TensorHeap::add_gap(ByteRange gap) {
  gaps_[gap.begin] = gap.end;
  gaps_by_size_.emplace(gap.size(), gap.begin);
}

void TensorHeap::remove_gap(ByteRange gap) {
  gaps_.erase(gap.begin);
  gaps_by_size_.erase({gap.size(), gap.begin});
}

}  // namespace npusim::driver
