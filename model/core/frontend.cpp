#include "model/core/frontend.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "model/base/bytes.h"
#include "model/base/errors.h"
#include "model/base/unaligned.h"
#include "model/core/family.h"
#include "model/core/geometry.h"
#include "model/core/validation.h"

namespace npusim {
namespace {

// The actions that have the same code and meaning in every family.
enum CommonAction : std::uint16_t {
  kStopAction = 0x00,
  kIrqAction = 0x01,
  kDmaWaitAction = 0x11,
  kKernelWaitAction = 0x12,
  kPmuMaskAction = 0x13,
};

// An endless loop of short commands would take minutes to reach the cycle limit. So the words that
// a stream reads again have a budget, which grows with that limit.
constexpr std::uint64_t kCyclesPerRepeatedWord = 1000;

std::uint64_t step_budget(std::uint64_t cycle_limit) {
  return std::max(cycle_limit, kDefaultCycleLimit) / kCyclesPerRepeatedWord;
}

[[noreturn]] void reject_word(FaultKind kind, std::uint32_t offset, std::string cause) {
  throw DeviceFault({.kind = kind, .offset = offset, .cause = std::move(cause)});
}

}  // namespace

void Frontend::start(const StreamSetup& setup, std::span<const std::uint8_t> stream) {
  read_offset_ = furthest_offset_ = 0;
  repeated_words_ = 0;
  restart_sequence();
  resume(setup, stream);
}

void Frontend::resume(const StreamSetup& setup, std::span<const std::uint8_t> stream) {
  validate_setup(setup);
  setup_ = setup;
  stream_ = stream;
}

const Command& Frontend::next() {
  for (std::size_t offset = read_offset_; offset + 4 <= stream_.size();) {
    const auto word = load_unaligned<std::uint32_t>(&stream_[offset]);
    const auto code = static_cast<std::uint16_t>(word);
    const isa::CommandSpec* spec = commands_.find(code);
    if (spec == nullptr || !spec->exists_on(config_.product)) [[unlikely]] {
      reject_word(FaultKind::BadCommand, offset,
                  spec == nullptr
                      ? fmt::format("{:#010x} is no command", word)
                      : fmt::format("{} has no command NPU_{}", config_.name(), spec->name));
    }
    std::size_t end = offset + 4;
    std::uint64_t value = word >> 16;
    if (isa::has_payload(code)) {
      if (end + 4 > stream_.size()) [[unlikely]] {
        reject_word(FaultKind::BadCommand, offset,
                    fmt::format("the stream ends before the payload of NPU_{}", spec->name));
      }
      value = value << 32 | load_unaligned<std::uint32_t>(&stream_[end]);
      end += 4;
    }
    if (isa::is_action(code)) {
      bytes_parsed_ = end - read_offset_;
      read_offset_ = end;
      if (read_offset_ <= furthest_offset_) repeated_words_ += bytes_parsed_ / 4;
      furthest_offset_ = std::max(furthest_offset_, read_offset_);
      decode(*spec, value, offset);
      return command_;
    }
    registers_.set(code, value);
    offset = end;
  }
  reject_word(FaultKind::MissingStop, stream_.size(), "the stream ends without NPU_OP_STOP");
}

void Frontend::decode(const isa::CommandSpec& spec, std::uint64_t value, std::uint32_t offset) {
  const auto signal = [&](Signal::Kind kind) {
    command_ = Signal{offset, kind, static_cast<std::uint16_t>(value)};
  };
  const auto wait = [&](Wait::Queue queue) {
    command_ = Wait{offset, queue, static_cast<int>(spec.fields.front().get(value))};
  };
  try {
    switch (spec.code) {
      case kStopAction:
        signal(Signal::Kind::Stop);
        break;
      case kIrqAction:
        signal(Signal::Kind::Irq);
        break;
      case kPmuMaskAction:
        signal(Signal::Kind::PmuMask);
        break;
      case kDmaWaitAction:
        wait(Wait::Queue::Dma);
        break;
      case kKernelWaitAction:
        wait(Wait::Queue::Kernel);
        break;
      default:
        decode_action({spec.code, value}, offset, command_);
    }
    check_sequence(command_);
  } catch (const DeviceFault& error) {
    Fault fault = error.fault();
    fault.offset = offset;
    fault.command = fmt::format("NPU_{}", spec.name);
    throw DeviceFault(std::move(fault));
  }
}

void Frontend::read_indices(AddressSpace& memory) {
  auto& dma = std::get<DmaOperation>(command_);
  const ByteRange range = index_bytes(dma);
  if (range.empty()) return;
  const std::uint8_t* bytes =
      memory.resolve({"DMA index", dma.index->region.index, dma.index->region.base, range, false,
                      AxiChannel::DmaIndex});
  dma.indices.resize(range.size() / sizeof(std::uint32_t));
  std::memcpy(dma.indices.data(), bytes, range.size());
  const auto largest = std::ranges::max_element(dma.indices);
  if (*largest > dma.index->max) {
    reject_command(fmt::format(
        "entry {} of the DMA's index is {}, and what the hardware does outside 0 to DMA0_IDX_MAX "
        "({}) is unknown",
        largest - dma.indices.begin(), static_cast<std::int32_t>(*largest), dma.index->max));
  }
}

bool Frontend::branch(const Signal& signal, std::optional<bool> flag, std::uint64_t cycle_limit) {
  if (signal.conditional && !flag) {
    reject_word(FaultKind::BadBranch, 0,
                "the branch's condition is undefined: the last operation must write one element");
  }
  if (signal.conditional && !*flag) return false;
  if (signal.target % 4 != 0 || signal.target >= stream_.size()) {
    reject_word(FaultKind::BadBranch, 0,
                fmt::format("the branch goes to {:#x}, which is no word of the stream's {} bytes",
                            signal.target, stream_.size()));
  }
  if (repeated_words_ > step_budget(cycle_limit)) {
    reject_word(FaultKind::CycleLimit, 0,
                fmt::format("the stream's loops have repeated more than {} command words, and may "
                            "never end; to allow more, raise {} above {}",
                            step_budget(cycle_limit), option("cycle_limit"),
                            std::max(cycle_limit, kDefaultCycleLimit)));
  }
  read_offset_ = signal.target;
  return true;
}

void for_each_command(const NpuConfig& config, std::span<const std::uint32_t> words,
                      const std::function<void(const Command&)>& visit) {
  const std::unique_ptr<Frontend> frontend = family_of(config).make_frontend(config);
  frontend->start({}, as_byte_span(words));
  std::uint32_t last_target = 0;
  for (;;) {
    const Command& command = frontend->next();
    visit(command);
    const auto* signal = std::get_if<Signal>(&command);
    if (signal == nullptr) continue;
    const bool is_last = frontend->read_offset() == words.size_bytes();
    if (signal->kind == Signal::Kind::Branch) {
      last_target = std::max(last_target, signal->target);
      if (is_last && !signal->conditional) return;
    }
    if (signal->kind == Signal::Kind::Stop && (is_last || last_target <= signal->offset)) return;
  }
}

}  // namespace npusim
