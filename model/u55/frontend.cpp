#include "model/u55/frontend.h"

#include <fmt/format.h>

#include "model/core/validation.h"
#include "model/u55/decode.h"

namespace npusim::u55 {
namespace {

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

void Frontend::decode_action(npusim::isa::CodedValue action, std::uint32_t offset,
                             Command& command) {
  const DecodeContext context{config(), setup(), registers()};
  if (action.code == isa::OP_DMA_START) {
    command.emplace<DmaOperation>(decode_dma(context)).offset = offset;
    return;
  }
  auto& op = command.emplace<KernelOperation>();
  op.offset = offset;
  op.kind = kind_of_action(action.code, action.value);
  decode_kernel_operation(context, op);
}

}  // namespace npusim::u55
