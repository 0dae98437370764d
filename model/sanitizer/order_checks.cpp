#include "model/sanitizer/order_checks.h"

#include <fmt/format.h>

#include <algorithm>

namespace npusim {
namespace {

std::string_view access_verb(Operand::Role role, std::string_view read, std::string_view write) {
  return Operand{role}.written() ? write : read;
}

// Whether each output lies at the address of the one input element that it is computed from.
// Addresses are linear within a tile, so the lines on which tiles begin and end decide.
// The OFM is the operation's own, or that of its chain.
bool works_in_place(const KernelOperation& op, const FeatureMap& input, const FeatureMap& ofm) {
  const Window& w = op.window;
  const Shape3& shape = op.ofm.shape;
  const bool starts_accumulators =
      &input == &op.ifm2 && op.accumulator_start == AccumulatorStart::Ifm2;
  const bool pointwise = is_elementwise(op.kind) || (is_pool(op.kind) && w.height == 1 &&
                                                     w.width == 1 && w.upscale == Upscale::None);
  if ((!pointwise && !starts_accumulators) || input.shape != shape) return false;
  const auto agree = [&](int y, int x, int c) {
    return y >= shape.height || x >= shape.width || c >= shape.depth ||
           input.address(y, x, c) == ofm.address(y, x, c);
  };
  for (const int y : {0, input.height0, input.height1, ofm.height0, ofm.height1}) {
    for (const int x : {0, input.width0, ofm.width0}) {
      if (!agree(y, x, 0) || !agree(y + 1, x, 0) || !agree(y, x + 1, 0)) return false;
    }
  }
  return agree(0, 0, 1) && agree(0, 0, kBrickDepth);
}

}  // namespace

void OrderChecks::check(const Footprint& footprint, const KernelOperation* op) {
  check_waits(footprint);
  check_own_operands(footprint, op);
  if (op == nullptr) return;
  if (!op->continues_chain()) {
    chain_.clear();
    overlaps_previous_ = in_flight_.kernel_running();
  }
  if (overlaps_previous_) check_block_dependency(*op);
  if (op->ofm.storage == MapStorage::Chain) return chain_.push_back(*op);
  check_chain_inputs(footprint, *op);
  previous_ = *op;
}

void OrderChecks::check_condition(const Signal& branch) {
  if (!in_flight_.kernel_running()) return;
  log_.add({.kind = FindingKind::MissingWait,
            .offset = branch.offset,
            .other_offset = previous_.offset,
            .problem = fmt::format("{} tests its condition while {} may still be computing it",
                                   command_at("branch", branch.offset),
                                   command_at(to_string(previous_.kind), previous_.offset)),
            .fix = fmt::format("put KERNEL_WAIT 0 before {:#x}", branch.offset)});
  in_flight_.wait({.queue = Wait::Queue::Kernel});
}

// A chain's members run together, so the last one's OFM must suit the inputs of them all.
void OrderChecks::check_chain_inputs(const Footprint& footprint, const KernelOperation& op) {
  const ByteSet& output = footprint.find(Operand::Role::Ofm)->bytes;
  for (const KernelOperation& member : chain_) {
    for (const Operand& input : Footprint(config_, member).operands) {
      const std::optional<ByteRange> bytes =
          input.shram ? std::nullopt : input.bytes.overlap(output);
      if (!bytes ||
          (input.role == Operand::Role::Ifm && works_in_place(member, member.ifm, op.ofm)) ||
          (input.role == Operand::Role::Ifm2 && works_in_place(member, member.ifm2, op.ofm))) {
        continue;
      }
      log_.add({.kind = FindingKind::OverlappingOperands,
                .offset = op.offset,
                .other_offset = member.offset,
                .bytes = *bytes,
                .problem = fmt::format("{} writes over the {} of {} in its chain, so its result "
                                       "depends on timing",
                                       command_at(footprint.name, op.offset), to_string(input.role),
                                       command_at(to_string(member.kind), member.offset)),
                .fix = "move its OFM: a chain may work in place only element for element, at equal "
                       "addresses"});
    }
  }
}

void OrderChecks::check_waits(const Footprint& footprint) {
  while (const std::optional<Hazard> hazard = in_flight_.hazard(footprint)) {
    const bool dma = hazard->wait.queue == Wait::Queue::Dma;
    log_.add({.kind = FindingKind::MissingWait,
              .offset = footprint.offset,
              .other_offset = hazard->earlier_offset,
              .bytes = hazard->bytes,
              .shram = hazard->shram,
              .problem = fmt::format("{} {} its {} while {} may still be {} its {} there",
                                     command_at(footprint.name, footprint.offset),
                                     access_verb(hazard->later_role, "reads", "writes"),
                                     to_string(hazard->later_role),
                                     command_at(hazard->earlier_name, hazard->earlier_offset),
                                     access_verb(hazard->earlier_role, "reading", "writing"),
                                     to_string(hazard->earlier_role)),
              .fix = fmt::format("put {}_WAIT {} before {:#x}", dma ? "DMA" : "KERNEL",
                                 hazard->wait.outstanding, footprint.offset)});
    // Going on as if the wait were there gives one finding for each wait to add.
    in_flight_.wait(hazard->wait);
  }
}

void OrderChecks::check_block_dependency(const KernelOperation& op) {
  // Which member's BLOCKDEP the hardware gives a chain is unknown, so the first's counts for all
  // too.
  const int blocks = std::max(op.block_dependency, chain_.empty() ? 0 : chain_[0].block_dependency);
  const std::optional<BlockHazard> hazard =
      block_hazard(config_, previous_, op, blocks, JobExtent::Smallest);
  if (!hazard) return;
  const bool table = hazard->role == Operand::Role::Buffers;
  log_.add({.kind = FindingKind::BlockDependency,
            .offset = op.offset,
            .other_offset = previous_.offset,
            .bytes = hazard->bytes,
            .shram = table,
            .problem = fmt::format("with BLOCKDEP {}, {} may {} its {} before {} has {}", blocks,
                                   command_at(to_string(op.kind), op.offset),
                                   table ? "fill" : "read", to_string(hazard->role),
                                   command_at(to_string(previous_.kind), previous_.offset),
                                   table ? "finished with its table there" : "written it"),
            .fix = fmt::format("set BLOCKDEP to {}", hazard->safe)});
}

void OrderChecks::check_own_operands(const Footprint& footprint, const KernelOperation* op) {
  const Operand& output =
      *footprint.find(op != nullptr ? Operand::Role::Ofm : Operand::Role::DmaDestination);
  if (const std::optional<ByteRange> bytes = output.bytes.repeated()) {
    log_.add(
        {.kind = FindingKind::OverlappingWrite,
         .offset = footprint.offset,
         .bytes = *bytes,
         .shram = output.shram,
         .problem = command_at(footprint.name, footprint.offset) +
                    " writes more than one element to the same byte",
         .fix = op != nullptr && op->ofm.layout == Layout::Nhcwb16
                    ? "correct its OFM strides: a brick takes 16 channels, however few are used"
                    : fmt::format("correct the strides of its {}", to_string(output.role))});
  }
  for (const Operand& input : footprint.operands) {
    if (input.written() || input.shram != output.shram) continue;
    const std::optional<ByteRange> bytes = input.bytes.overlap(output.bytes);
    if (!bytes || (input.role == Operand::Role::Ifm && works_in_place(*op, op->ifm, op->ofm)) ||
        (input.role == Operand::Role::Ifm2 && works_in_place(*op, op->ifm2, op->ofm))) {
      continue;
    }
    log_.add({.kind = FindingKind::OverlappingOperands,
              .offset = footprint.offset,
              .bytes = *bytes,
              .shram = output.shram,
              .problem =
                  fmt::format("{} writes over its own {}, so its result depends on timing",
                              command_at(footprint.name, footprint.offset), to_string(input.role)),
              .fix = fmt::format("move its {}: only an elementwise operation or a 1x1 pool may "
                                 "work in place, at equal addresses",
                                 to_string(output.role))});
  }
}

}  // namespace npusim
