#include "sim/units/bus.h"

#include <fmt/format.h>

#include <algorithm>

namespace npusim::sim {
namespace {

constexpr std::uint64_t kStagingSlackBytes = 256;  // vector loops may read past the last element

}  // namespace

void Operands::reset(Bus& bus) {
  bus_ = &bus;
  generation_ = bus.generation();
  staged_.clear();
}

std::uint8_t* Operands::resolve(const Access& access) {
  for (const Staged& staged : staged_) {
    if (staged.access.channel == access.channel && staged.access.region == access.region &&
        staged.access.range == access.range) {
      return staged.bytes.get();
    }
  }
  std::uint8_t* const bytes = bus_->direct(access);
  return bytes != nullptr ? bytes : stage(access);
}

std::uint8_t* Operands::stage(const Access& access) {
  // calloc, because the gaps between strided rows then take no memory.
  void* bytes = access.range.size() > Memory::kDefaultLimitBytes
                    ? nullptr
                    : std::calloc(access.range.size() + kStagingSlackBytes, 1);
  if (bytes == nullptr) {
    throw DeviceFault({.kind = FaultKind::BusError,
                       .cause = fmt::format("the {} spans {} bytes, too many to copy without DMI",
                                            access.what, access.range.size())});
  }
  staged_.push_back(
      {access, std::unique_ptr<std::uint8_t, Free>(static_cast<std::uint8_t*>(bytes))});
  if (access.channel == AxiChannel::Stream || access.channel == AxiChannel::Weights ||
      access.channel == AxiChannel::Scales) {
    copy(staged_.back(), access.range);
  }
  return staged_.back().bytes.get();
}

void Operands::load(ByteRange run) {
  for (const Staged& staged : staged_) {
    if (staged.access.channel == AxiChannel::Ifm || staged.access.channel == AxiChannel::DmaRead) {
      copy(staged, run);
    }
  }
}

void Operands::store(ByteRange resolved, ByteRange run) {
  for (const Staged& staged : staged_) {
    if (staged.access.write && staged.access.range == resolved) copy(staged, run);
  }
}

void Operands::copy(const Staged& staged, ByteRange range) {
  Access part = staged.access;
  part.range = {std::max(range.begin, part.range.begin), std::min(range.end, part.range.end)};
  if (part.range.empty()) return;
  bus_->copy(part, staged.bytes.get() + (part.range.begin - staged.access.range.begin));
}

}  // namespace npusim::sim
