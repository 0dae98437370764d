#include "model/u55/frontend.h"

#include <fmt/format.h>

#include "model/base/unaligned.h"
#include "model/u55/decode.h"
#include "model/u55/validate.h"

namespace npusim::u55 {
namespace {

[[noreturn]] void reject_word(FaultKind kind, std::uint32_t offset, std::string cause) {
  throw DeviceFault({.kind = kind, .offset = offset, .cause = std::move(cause)});
}

OpKind kind_from_mode(std::uint64_t mode, std::span<const OpKind> kinds) {
  if (mode >= kinds.size()) reject_command(fmt::format("mode {} is reserved", mode));
  return kinds[mode];
}

OpKind kind_of_action(std::uint16_t code, std::uint16_t parameter) {
  if (code == isa::OP_POOL) {
    return kind_from_mode(isa::field::kPoolMode.get(parameter), isa::kPoolKinds);
  }
  if (code == isa::OP_ELEMENTWISE) {
    return kind_from_mode(isa::field::kElementwiseMode.get(parameter), isa::kElementwiseKinds);
  }
  return code == isa::OP_CONV ? OpKind::Conv : OpKind::Depthwise;
}

}  // namespace

void Frontend::start(const StreamSetup& setup, std::span<const std::uint8_t> stream) {
  read_offset_ = 0;
  resume(setup, stream);
}

void Frontend::resume(const StreamSetup& setup, std::span<const std::uint8_t> stream) {
  validate(setup);
  setup_ = setup;
  stream_ = stream;
}

const Command& Frontend::next() {
  for (std::size_t offset = read_offset_; offset + 4 <= stream_.size();) {
    const auto word = load_unaligned<std::uint32_t>(&stream_[offset]);
    const auto code = static_cast<std::uint16_t>(word);
    const isa::CommandSpec* spec = isa::kCommandSet.find(code);
    if (spec == nullptr || !spec->exists_on(config_.product)) [[unlikely]] {
      reject_word(FaultKind::BadCommand, offset,
                  spec == nullptr
                      ? fmt::format("{:#010x} is no command", word)
                      : fmt::format("{} has no command NPU_{}", config_.name(), spec->name));
    }
    if (npusim::isa::is_action(code)) {
      bytes_parsed_ = offset + 4 - read_offset_;
      read_offset_ = offset + 4;
      try {
        decode_action(code, word >> 16);
      } catch (const DeviceFault& error) {
        Fault fault = error.fault();
        fault.offset = offset;
        fault.command = fmt::format("NPU_{}", spec->name);
        throw DeviceFault(std::move(fault));
      }
      return command_;
    }
    std::uint64_t value = word >> 16;
    if (npusim::isa::has_payload(code)) {
      if (offset + 8 > stream_.size()) [[unlikely]] {
        reject_word(FaultKind::BadCommand, offset,
                    fmt::format("the stream ends before the payload of NPU_{}", spec->name));
      }
      offset += 4;
      value = value << 32 | load_unaligned<std::uint32_t>(&stream_[offset]);
    }
    registers_.set(code, value);
    offset += 4;
  }
  reject_word(FaultKind::MissingStop, stream_.size(), "the stream ends without NPU_OP_STOP");
}

void Frontend::decode_action(std::uint16_t code, std::uint16_t parameter) {
  const std::uint32_t offset = read_offset_ - 4;
  const DecodeContext context{config_, setup_, registers_};
  switch (code) {
    case isa::OP_STOP:
      command_ = Signal{offset, Signal::Kind::Stop, parameter};
      break;
    case isa::OP_IRQ:
      command_ = Signal{offset, Signal::Kind::Irq, parameter};
      break;
    case isa::OP_PMU_MASK:
      command_ = Signal{offset, Signal::Kind::PmuMask, parameter};
      break;
    case isa::OP_DMA_WAIT:
      command_ =
          Wait{offset, Wait::Queue::Dma, static_cast<int>(isa::field::kDmaWait.get(parameter))};
      break;
    case isa::OP_KERNEL_WAIT:
      command_ = Wait{offset, Wait::Queue::Kernel,
                      static_cast<int>(isa::field::kKernelWait.get(parameter))};
      break;
    case isa::OP_DMA_START:
      command_.emplace<DmaOperation>(decode_dma(context)).offset = offset;
      break;
    default: {
      auto& op = command_.emplace<KernelOperation>();
      op.offset = offset;
      op.kind = kind_of_action(code, parameter);
      decode_kernel_operation(context, op);
    }
  }
}

}  // namespace npusim::u55
