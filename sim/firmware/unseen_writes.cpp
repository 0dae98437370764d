#include "sim/firmware/unseen_writes.h"

#include <algorithm>
#include <functional>
#include <string_view>
#include <utility>

#include "model/base/bytes.h"

namespace npusim::sim {

std::optional<Footprint> footprint_of(const NpuConfig& config, const Command& command) {
  if (const auto* op = std::get_if<KernelOperation>(&command)) return Footprint(config, *op);
  if (const auto* dma = std::get_if<DmaOperation>(&command)) return Footprint(*dma);
  return std::nullopt;
}

UnseenWrites::UnseenWrites(Device& device) : device_(device) { device.add_observer(*this); }

UnseenWrites::~UnseenWrites() { device_.remove_observer(*this); }

void UnseenWrites::on_stream_start(const StreamSetup& setup) {
  ++turn_;
  show({setup.address, setup.address + setup.bytes}, false);
}

void UnseenWrites::on_issue(const Command& command) {
  if (const std::optional<Footprint> footprint = footprint_of(device_.config(), command)) {
    for (const Operand& operand : footprint->operands) {
      if (!operand.shram) show(operand.bytes.bounds(), operand.written());
    }
  }
}

void UnseenWrites::show(ByteRange range, bool written) {
  constexpr std::uint64_t kPageBytes = 4096;
  Memory& memory = device_.memory();
  if (range.empty() || memory.find(range) == nullptr) return;
  const ByteRange buffer = memory.buffer_at(range.begin)->range;
  for (std::uint64_t at = range.begin - range.begin % kPageBytes; at < range.end;
       at += kPageBytes) {
    const ByteRange part = {std::max(at, buffer.begin), std::min(at + kPageBytes, buffer.end)};
    Page& page = pages_[part.begin];
    if (std::exchange(page.turn, turn_) != turn_) {
      const ByteSpan bytes(memory.find(part), part.size());
      const std::size_t hash = std::hash<std::string_view>()(as_text(bytes));
      if (std::exchange(page.hash, hash) != hash) memory.write(part.begin, bytes);
    }
    if (written) page.hash.reset();
  }
}

}  // namespace npusim::sim
