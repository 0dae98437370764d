#include "sim/units/operands.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace npusim::sim {
namespace {

constexpr std::uint64_t kStagingSlackBytes = 256;  // vector loops may read past the last element

ByteRange common_bytes(const ByteRange& a, const ByteRange& b) {
  return {std::max(a.begin, b.begin), std::min(a.end, b.end)};
}

}  // namespace

void Operands::reset(BackDoor& memory, bool by_bursts) {
  memory_ = &memory;
  by_bursts_ = by_bursts;
  generation_ = memory.generation();
  staged_.clear();
  missing_.clear();
}

std::uint8_t* Operands::resolve(const Access& access) {
  return find_or_stage(
      access, access.channel == AxiChannel::Stream || access.channel == AxiChannel::Weights ||
                  access.channel == AxiChannel::Scales || access.channel == AxiChannel::DmaIndex);
}

std::uint8_t* Operands::find_or_stage(const Access& access, bool at_once) {
  for (const Staged& staged : staged_) {
    if (staged.access.channel == access.channel && staged.access.region == access.region &&
        staged.access.range == access.range) {
      return staged.bytes.get();
    }
  }
  if (by_bursts_) {
    memory_->check(access);
  } else if (std::uint8_t* const bytes = memory_->direct(access)) {
    return bytes;
  }

  // calloc, because the gaps between strided rows then take no memory.
  auto* const bytes =
      static_cast<std::uint8_t*>(access.range.size() > Memory::kDefaultLimitBytes
                                     ? nullptr
                                     : std::calloc(access.range.size() + kStagingSlackBytes, 1));
  if (bytes == nullptr) {
    throw DeviceFault({.kind = FaultKind::BusError,
                       .cause = fmt::format("the {} spans {} bytes, too many to copy without DMI",
                                            access.what, access.range.size())});
  }
  staged_.push_back({access, std::unique_ptr<std::uint8_t, Free>(bytes)});
  if (!at_once || access.range.empty()) return bytes;
  if (!by_bursts_) {
    memory_->copy(access, bytes);
  } else if (!memory_->peek(access, bytes)) {
    missing_.push_back(access);
  }
  return bytes;
}

bool Operands::was_missing(AxiChannel channel, std::uint64_t address) const {
  return std::ranges::any_of(missing_, [&](const Access& access) {
    return access.channel == channel && access.range.begin == address;
  });
}

void Operands::load(ByteRange run) {
  for (const Staged& staged : staged_) {
    if (staged.access.channel == AxiChannel::Ifm || staged.access.channel == AxiChannel::DmaRead) {
      copy(staged, run);
    }
  }
}

void Operands::store(ByteRange home, ByteRange run) {
  for (const Staged& staged : staged_) {
    if (staged.access.write && staged.access.range == home) copy(staged, run);
  }
}

void Operands::copy(const Staged& staged, ByteRange range) {
  Access part = staged.access;
  part.range = common_bytes(range, part.range);
  if (part.range.empty()) return;
  memory_->copy(part, staged.bytes.get() + (part.range.begin - staged.access.range.begin));
}

void Operands::deliver(AxiChannel channel, std::uint64_t address,
                       std::span<const std::uint8_t> bytes) {
  for (const Staged& staged : staged_) {
    const ByteRange part = common_bytes({address, address + bytes.size()}, staged.access.range);
    if (staged.access.channel != channel || part.empty()) continue;
    std::memcpy(staged.bytes.get() + (part.begin - staged.access.range.begin),
                &bytes[part.begin - address], part.size());
  }
}

void Operands::collect(ByteRange home, std::uint64_t address, std::span<std::uint8_t> bytes) const {
  // The padding of a last brick lies outside the range.
  std::ranges::fill(bytes, 0);
  for (const Staged& staged : staged_) {
    const ByteRange& range = staged.access.range;
    const ByteRange part = common_bytes({address, address + bytes.size()}, range);
    if (!staged.access.write || part.empty() || !(home.empty() || home == range)) continue;
    std::memcpy(&bytes[part.begin - address], staged.bytes.get() + (part.begin - range.begin),
                part.size());
  }
}

}  // namespace npusim::sim
