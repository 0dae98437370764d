#include "model/u85/frontend.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "model/core/validation.h"
#include "model/u85/command_table.h"
#include "model/u85/decode.h"
#include "model/u85/hardware.h"
#include "model/u85/validate.h"

namespace npusim::u85 {
namespace {

constexpr int kMostChainInputs = 3;  // feature maps in memory, of all members together

OpKind kind_of_action(isa::CodedValue action) {
  const std::span<const isa::Field> fields = kCommandSet.find(action.code)->fields;
  const int mode = fields.empty() ? 0 : static_cast<int>(fields.front().get(action.value));
  const auto* found = std::ranges::find_if(kKindCodes, [&](const KindCode& code) {
    return code.action == action.code && code.mode == mode;
  });
  if (found != kKindCodes.end()) return found->kind;
  reject_command(action.code == OP_POOL ? "ARGMAX_Y is not modelled"
                                        : fmt::format("mode {} is reserved", mode));
}

// Vela's chains all have one form, and what the hardware does with another is unknown.
void require_of_chain(bool holds, std::string_view rule) {
  if (!holds) reject_command(fmt::format("a chain is modelled only if {}", rule));
}

class U85Frontend final : public Frontend {
 public:
  explicit U85Frontend(const NpuConfig& npu) : Frontend(npu, kCommandSet) {}

 private:
  // The chain that the next operation must continue.
  struct OpenChain {
    FeatureMap result;
    Shape3 block;
    int length = 0;
    int inputs = 0;
  };
  // The accumulators that the last operation left.
  struct Kept {
    Shape3 shape;
    int bits = 0;
  };

  void decode_action(isa::CodedValue action, std::uint32_t offset, Command& command) override {
    if (action.code == OP_BRANCH) {
      command = Signal{.offset = offset,
                       .kind = Signal::Kind::Branch,
                       .target = static_cast<std::uint32_t>(action.value),
                       .conditional = field::kConditional.get(action.value) != 0};
    } else if (action.code == OP_DMA_START) {
      auto& dma = command.emplace<DmaOperation>(decode_dma(config(), setup(), registers()));
      dma.offset = offset;
      validate(dma);
    } else {
      auto& op = command.emplace<KernelOperation>();
      op.offset = offset;
      op.kind = kind_of_action(action);
      decode_kernel_operation(config(), setup(), registers(), op);
      validate(config(), op);
    }
  }

  void check_sequence(const Command& command) override {
    if (const auto* op = std::get_if<KernelOperation>(&command)) {
      follow_chain(*op);
      follow_accumulators(*op);
    } else if (chain_) {
      const auto* wait = std::get_if<Wait>(&command);
      require_of_chain(wait != nullptr && wait->queue == Wait::Queue::Dma,
                       "nothing but a DMA_WAIT stands between its operations");
    }
  }

  void restart_sequence() override {
    chain_.reset();
    kept_.reset();
  }

  void check_link(const KernelOperation& op) const {
    require_of_chain(chain_ && op.continues_chain(),
                     "each chained result is read by the very next operation");
    require_of_chain(op.ofm.shape == chain_->result.shape && op.block == chain_->block,
                     "its operations have one OFM size and one block size");
    for (const FeatureMap* input : {&op.ifm, &op.ifm2}) {
      if (input->storage != MapStorage::Chain) continue;
      require_of_chain(input->region.index == chain_->result.region.index,
                       "each operation reads the buffer that the one before it wrote");
      require_of_chain(input->shape == op.ofm.shape &&
                           element_bytes(input->type) == element_bytes(chain_->result.type),
                       "a chained result is read at its own size, without broadcasting");
    }
  }

  void follow_chain(const KernelOperation& op) {
    const bool goes_on = op.ofm.storage == MapStorage::Chain;
    if (!chain_ && !goes_on && !op.continues_chain()) return;
    if (chain_ || op.continues_chain()) check_link(op);
    const OpenChain before = chain_.value_or(OpenChain{});
    const OpenChain now = {op.ofm, op.block, before.length + 1,
                           before.inputs + op.reads_ifm() + op.reads_ifm2()};
    require_of_chain(now.length + goes_on <= kMaxChainLength, "it has at most four operations");
    require_of_chain(now.inputs <= kMostChainInputs, "it reads at most three maps from memory");
    require_of_chain(!is_resize(op.kind), "it does not start with a resize");
    require_of_chain(!op.ofm.rearranged(), "none of its results is transposed or reversed");
    chain_ = goes_on ? std::optional(now) : std::nullopt;
  }

  void follow_accumulators(const KernelOperation& op) {
    if (op.accumulator_start == AccumulatorStart::Kept) {
      if (!kept_) {
        reject_command("KEEP is modelled only right after an operation that has no output");
      }
      const Shape3& before = kept_->shape;
      const Shape3& now = op.ofm.shape;
      if (before != now || kept_->bits != op.accumulator_bits) {
        reject_command(fmt::format(
            "KEEP joins {}x{}x{} accumulators of {} bits to {}x{}x{} of {}, and what the hardware "
            "does then is unknown",
            before.height, before.width, before.depth, kept_->bits, now.height, now.width,
            now.depth, op.accumulator_bits));
      }
    }
    kept_.reset();
    if (op.ofm.storage == MapStorage::None) kept_ = Kept{op.ofm.shape, op.accumulator_bits};
  }

  std::optional<OpenChain> chain_;
  std::optional<Kept> kept_;
};

}  // namespace

std::unique_ptr<Frontend> make_frontend(const NpuConfig& config) {
  return std::make_unique<U85Frontend>(config);
}

}  // namespace npusim::u85
