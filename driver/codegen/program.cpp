#include <fmt/format.h>
#include <npusim/driver/program.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <array>

#include "driver/codegen/constant_pool.h"
#include "driver/codegen/filter.h"
#include "driver/codegen/ordered_stream.h"
#include "driver/codegen/pieces.h"
#include "model/base/integers.h"
#include "model/core/family.h"

namespace npusim::driver {

std::string to_string(const Schedule& schedule) {
  std::string text = "any block";
  if (const std::optional<Shape3>& block = schedule.block) {
    text = fmt::format("block {}x{}x{}", block->height, block->width, block->depth);
  }
  if (schedule.weight_order) {
    text += *schedule.weight_order == WeightOrder::DepthFirst ? ", depth-first" : ", part-kernel";
  }
  if (schedule.stripe_height != 0) text += fmt::format(", stripes of {}", schedule.stripe_height);
  if (schedule.slice_depth != 0) text += fmt::format(", slices of {}", schedule.slice_depth);
  if (schedule.prefetch) text += ", prefetched";
  return text;
}

class ProgramBuilder::State {
 public:
  State(const NpuConfig& npu, const ProgramOptions& program_options)
      : config(npu),
        options(program_options),
        stream(npu),
        target_(codegen_target(npu)),
        on_chip_(family_of(npu).on_chip()) {}

  void add(const Task& task) {
    std::vector<Piece> pieces = cut_into_pieces(config, task);
    for (const Piece& piece : pieces) check_runnable(piece.operation);
    for (Piece& piece : pieces) {
      KernelOperation& op = piece.operation;
      if (task.filter) place_filter(task, piece);
      if (op.uses_table()) {
        op.activation.table =
            load_table(task.table.empty() ? target_.own_table(op.activation.function) : task.table);
      }
      if (on_chip_.buffers(config, op).overlaps(on_chip_.all_tables(config))) table_slots_ = {};
      stream.add(op);
    }
  }

  void add(const DmaOperation& dma) {
    if (dma.total_bytes() == 0) return;
    check_runnable(dma);
    if (const int alignment = facts_of(config).dma_alignment; dma.bytes % alignment != 0) {
      throw Error(fmt::format("DMA length {:#x} is not aligned to {} bytes", dma.bytes, alignment));
    }
    if (dma.destination.shram) table_slots_ = {};
    stream.add(dma);
  }

  const NpuConfig config;
  const ProgramOptions options;
  ConstantPool constants;
  OrderedStream stream;

 private:
  static constexpr int kTableSlots = 8;
  static constexpr int kTableSlotBytes = 256;

  template <typename Operation>
  void check_runnable(const Operation& operation) const {
    StreamWriter(config).add(operation);
    try {
      family_of(config).validate(config, StreamSetup(), operation);
    } catch (const DeviceFault& fault) {
      throw Error(fault.fault().cause);
    }
  }

  void copy_constant(std::uint64_t offset, std::uint64_t bytes, const DmaSide& destination) {
    stream.add(DmaOperation{.source = {.region = {options.constant_region}, .offset = offset},
                            .destination = destination,
                            .bytes = bytes});
  }

  // Returns the table's number. Slots are taken in turn, so that a load rarely has to wait for an
  // operation that still uses the old table.
  int load_table(std::span<const std::uint8_t> table) {
    const std::uint64_t offset = constants.add(table);
    const int slots = static_cast<int>(table.size()) / kTableSlotBytes;
    for (int first = 0; first < kTableSlots; first += slots) {
      bool resident = true;
      for (int i = 0; i < slots; ++i) {
        resident = resident && table_slots_.at(first + i) == offset + i * kTableSlotBytes;
      }
      if (resident)
        return target_.table_number(std::uint64_t{kTableSlotBytes} * first, table.size());
    }
    const int first = round_up(next_table_slot_, slots) % kTableSlots;
    next_table_slot_ = first + slots;
    for (int i = 0; i < slots; ++i) table_slots_.at(first + i) = offset + i * kTableSlotBytes;
    const std::uint64_t place = std::uint64_t{kTableSlotBytes} * first;
    copy_constant(offset, table.size(),
                  {.shram = true, .offset = on_chip_.all_tables(config).begin + place});
    return target_.table_number(place, table.size());
  }

  // Fills the halves of the weight buffer in turn: one while the previous operation reads the
  // other.
  RegionSpan prefetch(const RegionSpan& constant) {
    const RegionSpan& buffer = options.weight_buffer;
    const std::uint64_t half_bytes = buffer.bytes / 32 * 16;
    if (constant.bytes > half_bytes) return constant;
    const auto found = std::ranges::find(buffered_, constant);
    last_half_ = found == buffered_.end() ? 1 - last_half_ : found - buffered_.begin();
    const std::uint64_t offset = buffer.offset + last_half_ * half_bytes;
    if (found == buffered_.end()) {
      copy_constant(constant.offset, constant.bytes, {.region = buffer.region, .offset = offset});
      buffered_.at(last_half_) = constant;
    }
    return {buffer.region, offset, constant.bytes};
  }

  void place_filter(const Task& task, Piece& piece) {
    KernelOperation& op = piece.operation;
    const std::shared_ptr<const EncodedFilter> encoded =
        FilterEncoder::encode(*task.filter, config, op, piece.first_channel);
    RegionSpan place = {
        {options.constant_region}, constants.add(encoded->bytes), encoded->bytes.size()};
    if (task.schedule.prefetch) place = prefetch(place);
    target_.attach_filter(*encoded, place, op);
  }

  const CodegenTarget& target_;
  const OnChipMemory& on_chip_;
  // The offset, in the constants, of what each slot holds.
  std::array<std::optional<std::uint64_t>, kTableSlots> table_slots_;
  int next_table_slot_ = 0;
  std::array<RegionSpan, 2> buffered_;  // the constant in each half of the weight buffer
  std::size_t last_half_ = 1;
};

ProgramBuilder::ProgramBuilder(const NpuConfig& config, const ProgramOptions& options)
    : config_(config) {
  for (const int region : {options.constant_region, options.weight_buffer.region.index}) {
    if (region < 0 || region >= kRegionCount) {
      throw Error(fmt::format("region {} is outside 0 to {}", region, kRegionCount - 1));
    }
  }
  const RegionSpan& buffer = options.weight_buffer;
  const std::uint64_t address_end = std::uint64_t{1} << config.address_bits;
  if (buffer.offset % 16 != 0 || buffer.offset > address_end ||
      buffer.bytes > address_end - buffer.offset) {
    throw Error(fmt::format("the weight buffer must be 16-byte aligned and end within {} bits",
                            config.address_bits));
  }
  state_ = std::make_unique<State>(config, options);
}

ProgramBuilder::~ProgramBuilder() = default;
ProgramBuilder::ProgramBuilder(ProgramBuilder&&) noexcept = default;
ProgramBuilder& ProgramBuilder::operator=(ProgramBuilder&&) noexcept = default;

const NpuConfig& ProgramBuilder::config() const { return config_; }
void ProgramBuilder::add(const Task& task) { state_->add(task); }
void ProgramBuilder::add(const DmaOperation& dma) { state_->add(dma); }
bool ProgramBuilder::empty() const { return state_->stream.words().empty(); }

RegionSpan ProgramBuilder::add_constant(std::span<const std::uint8_t> bytes) {
  return {{state_->options.constant_region}, state_->constants.add(bytes), bytes.size()};
}

Program ProgramBuilder::finish() {
  state_->stream.stop();
  Program program = {state_->stream.words(), state_->constants.bytes()};
  state_ = std::make_unique<State>(state_->config, state_->options);
  return program;
}

}  // namespace npusim::driver
