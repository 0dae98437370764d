#include "traces/results.h"

#include <fmt/format.h>

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "model/base/unaligned.h"
#include "model/core/geometry.h"

namespace npusim::traces {
namespace {

// XXH3 of runs of device memory, one after another. Short runs are gathered first, since a call
// into the hash costs more than their copy.
class RunHasher {
 public:
  explicit RunHasher(const Memory& memory) : memory_(memory) { XXH3_64bits_reset(&state_); }

  void add(ByteRange run) {
    if (run.begin == pending_.end) {
      pending_.end = run.end;
      return;
    }
    take_pending();
    pending_ = run;
  }

  std::uint64_t finish() {
    take_pending();
    flush();
    return XXH3_64bits_digest(&state_);
  }

 private:
  void take_pending() {
    if (pending_.empty()) return;
    if (!buffer_.contains(pending_)) {
      const Buffer* buffer = memory_.buffer_at(pending_.begin);
      if (buffer == nullptr || !buffer->range.contains(pending_)) return;
      buffer_ = buffer->range;
      buffer_bytes_ = memory_.find(buffer_);
    }
    const std::uint8_t* bytes = buffer_bytes_ + (pending_.begin - buffer_.begin);
    if (gathered_ + pending_.size() > gather_.size()) flush();
    if (pending_.size() > gather_.size()) {
      XXH3_64bits_update(&state_, bytes, pending_.size());
    } else {
      std::memcpy(gather_.data() + gathered_, bytes, pending_.size());
      gathered_ += pending_.size();
    }
  }

  void flush() {
    XXH3_64bits_update(&state_, gather_.data(), gathered_);
    gathered_ = 0;
  }

  XXH3_state_t state_ = {};
  const Memory& memory_;
  ByteRange pending_;
  ByteRange buffer_;
  const std::uint8_t* buffer_bytes_ = nullptr;
  std::size_t gathered_ = 0;
  std::array<std::uint8_t, 4096> gather_;
};

// As if the map were in memory, and so without the unused lanes of its last brick.
std::uint64_t hash_of_chained(FeatureMap map, std::span<const std::uint8_t> bytes) {
  map.storage = MapStorage::Memory;
  std::vector<std::uint8_t> values;
  for_each_run(map, Box::whole(map.shape), [&](ByteRange run) {
    const auto part = bytes.subspan(run.begin, run.size());
    values.insert(values.end(), part.begin(), part.end());
  });
  return XXH3_64bits(values.data(), values.size());
}

Shape coordinate_of(std::uint64_t index, const Shape& shape) {
  Shape coordinate(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const auto size = static_cast<std::uint64_t>(std::max<std::int64_t>(shape[axis], 1));
    coordinate[axis] = static_cast<std::int64_t>(index % size);
    index /= size;
  }
  return coordinate;
}

}  // namespace

ResultEvent result_of(const Command& command, const Memory& memory,
                      std::span<const std::uint8_t> chained) {
  RunHasher hasher(memory);
  if (const auto* op = std::get_if<KernelOperation>(&command)) {
    if (op->ofm.storage == MapStorage::Chain) {
      return {op->offset, std::string(kind_name(command)), hash_of_chained(op->ofm, chained)};
    }
    for_each_run(op->ofm, Box::whole(op->ofm.shape), [&](ByteRange run) { hasher.add(run); });
  } else if (const auto* dma = std::get_if<DmaOperation>(&command)) {
    // SHRAM cannot be read from outside, so the source stands for what went there.
    const DmaSide& side = dma->destination.shram ? dma->source : dma->destination;
    for (int plane = 0; !side.shram && dma->bytes != 0 && plane < dma->planes; ++plane) {
      for (int row = 0; row < dma->rows; ++row) {
        const std::uint64_t address = dma->run_address(side, plane, row);
        hasher.add({address, address + dma->bytes});
      }
    }
  }
  return {offset_of(command), std::string(kind_name(command)), hasher.finish()};
}

std::string describe_difference(std::uint64_t address, std::span<const std::uint8_t> first,
                                std::span<const std::uint8_t> second, const TensorNames& names,
                                std::string_view first_name, std::string_view second_name) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < first.size(); ++i) count += first[i] != second[i];
  const std::size_t at = std::ranges::mismatch(first, second).in1 - first.begin();
  const std::string summary =
      fmt::format("{} of the {} bytes at {:#x} differ", count, first.size(), address);

  const StorageDescriptor* tensor = names.find(address + at);
  if (tensor != nullptr && tensor->role != StorageDescriptor::Role::Scratch &&
      tensor->format == StorageFormat::Linear && !is_float(tensor->type) &&
      !tensor->shape.empty()) {
    const std::size_t size = element_bytes(tensor->type);
    const std::uint64_t byte = address + at - tensor->range.begin;
    const std::size_t begin = at - byte % size;
    if (byte % size <= at && begin + size <= first.size()) {
      return fmt::format("{}; first, '{}'{} is {} {} and {} {}", summary, tensor->name,
                         shape_string(coordinate_of(byte / size, tensor->shape)),
                         load_integer(&first[begin], tensor->type), first_name,
                         load_integer(&second[begin], tensor->type), second_name);
    }
  }
  return fmt::format("{}; first, byte {:#x}{} is {:#04x} {} and {:#04x} {}", summary, address + at,
                     tensor == nullptr ? "" : fmt::format(" of '{}'", tensor->name), first[at],
                     first_name, second[at], second_name);
}

std::string describe_ending(const StreamEndEvent& end) {
  if (!end.fault) return "ends at STOP";
  return fmt::format("faults with {} at {:#x}", name_of(*end.fault), end.offset);
}

}  // namespace npusim::traces
