#include <fmt/format.h>
#include <npusim/model/registers.h>
#include <npusim/model/sanitizer.h>

#include <algorithm>
#include <utility>

#include "model/core/family.h"
#include "model/core/operand_scales.h"
#include "model/sanitizer/order_checks.h"
#include "model/sanitizer/storage_checks.h"
#include "model/sanitizer/table_state.h"
#include "model/sanitizer/written_bytes.h"

namespace npusim {

namespace {

// Its kind, its fix, and the end of its problem.
Finding undefined_result_finding(const KernelOperation& op, const UndefinedResult& result) {
  if (result.kind == UndefinedResult::Kind::DivisionByZero) {
    return {.kind = FindingKind::UndefinedOperation,
            .problem = fmt::format("divides {} by 0", result.value),
            .fix = "keep the divisors away from 0"};
  }
  if (result.kind == UndefinedResult::Kind::ShiftOutOfRange) {
    return {
        .kind = FindingKind::ShiftOutOfRange,
        .problem = fmt::format("shifts by {}, which the hardware does not define", result.value),
        .fix = fmt::format("clamp the shift counts to 0..{} first", shifted_bits(op) - 1)};
  }
  return {.kind = FindingKind::AccumulatorOverflow,
          .problem = fmt::format("sums to {}, which its {}-bit accumulator cannot hold",
                                 result.value, op.accumulator_bits),
          .fix = op.accumulator_bits == 32
                     ? "use the 40-bit accumulator (48 on a U85), or split the sum"
                     : "split the sum"};
}

}  // namespace

class Sanitizer::Checker final : public DeviceObserver {
 public:
  explicit Checker(Device& device)
      : device_(device),
        family_(family_of(device.config())),
        on_chip_(family_.on_chip()),
        log_(device.memory()),
        order_(device.config(), log_),
        storage_(device.memory(), log_),
        tables_(device.config(), log_),
        written_(device.config(), device.memory(), log_) {
    device.add_observer(*this);
  }
  ~Checker() override { device_.remove_observer(*this); }
  Checker(const Checker&) = delete;
  Checker& operator=(const Checker&) = delete;

  FindingLog& log() { return log_; }

  void on_register_write(std::uint32_t offset, std::uint32_t /*value*/) override {
    if (offset == reg::RESET) tables_.reset();
  }
  void on_map(const Buffer& buffer) override {
    written_.map(buffer.range);
    storage_.map(buffer.range);
  }
  void on_unmap(const Buffer& buffer) override { written_.unmap(buffer.range); }
  void on_host_write(std::uint64_t address, std::span<const std::uint8_t> bytes) override {
    written_.define({address, address + bytes.size()});
  }
  void on_host_read(std::uint64_t address, std::span<const std::uint8_t> bytes) override {
    written_.host_read({address, address + bytes.size()});
  }
  void on_poison(ByteRange range) override { written_.undefine(range); }
  void on_describe(DescriptorId /*id*/, const StorageDescriptor& descriptor) override {
    storage_.describe(descriptor);
  }
  void on_release(DescriptorId /*id*/, const StorageDescriptor& descriptor) override {
    storage_.release(descriptor);
  }

  void on_stream_start(const StreamSetup& setup) override {
    order_.drain();
    log_.tenants().start_stream();
    storage_.start_stream(setup);
    written_.start_stream(setup);
  }

  void on_issue(const Command& command) override {
    last_offset_ = offset_of(command);
    for (const CommandProblem& found : family_.undefined(device_.config(), command)) {
      log_.add({.kind = FindingKind::UndefinedOperation,
                .offset = last_offset_,
                .problem = command_at(kind_name(command), last_offset_) + " " + found.problem,
                .fix = found.fix});
    }
    std::visit([this](const auto& alternative) { issue(alternative); }, command);
  }

  void on_undefined_result(const KernelOperation& op, const UndefinedResult& result) override {
    Finding finding = undefined_result_finding(op, result);
    finding.problem = fmt::format("at y={} x={} c={}, {} {}", result.y, result.x, result.c,
                                  command_at(to_string(op.kind), op.offset), finding.problem);
    finding.offset = op.offset;
    const std::uint64_t address = op.ofm.address(result.y, result.x, result.c);
    if (op.writes_ofm()) finding.bytes = {address, address + element_bytes(op.ofm.type)};
    log_.add(std::move(finding));
  }

  void on_stream_end(const Fault* fault) override {
    if (fault == nullptr) storage_.end_stream(last_offset_);
    written_.end_stream();
    log_.end_stream(fault);
  }

 private:
  // A command that fails this is about to end the stream with a bus error.
  bool mapped(const Footprint& footprint) const {
    const std::uint64_t shram_end = on_chip_.bytes(device_.config());
    return std::ranges::all_of(footprint.operands, [&](const Operand& operand) {
      const ByteRange& range = operand.bytes.bounds();
      return range.empty() ||
             (operand.shram ? range.end <= shram_end : device_.memory().find(range) != nullptr);
    });
  }

  void issue(const KernelOperation& op) {
    Footprint footprint(device_.config(), op);
    storage_.check_bounds(footprint, &op);
    if (!mapped(footprint)) return;
    if (const auto problem = on_chip_.buffer_problem(device_.config(), op)) {
      report_buffers(op, *problem);
    }
    storage_.check_write(footprint, &op);
    tables_.run(op);
    written_.run(op, footprint);
    order_.check(footprint, &op);
    log_.tenants().run(footprint);
    order_.issue(std::move(footprint));
  }

  void issue(const DmaOperation& dma) {
    Footprint footprint(dma);
    storage_.check_bounds(footprint, nullptr);
    if (!mapped(footprint)) return;
    storage_.check_write(footprint, nullptr);
    tables_.run(dma, footprint, written_);
    written_.run(dma, footprint);
    order_.check(footprint, nullptr);
    log_.tenants().run(footprint);
    order_.issue(std::move(footprint));
  }

  void issue(const Wait& wait) { order_.wait(wait); }

  void issue(const Signal& signal) {
    if (signal.kind == Signal::Kind::Stop || signal.kind == Signal::Kind::Irq) order_.drain();
    if (signal.kind != Signal::Kind::Branch) return;
    if (signal.target <= signal.offset) log_.note_loop();
    if (!signal.conditional) return;
    order_.check_condition(signal);
    written_.branch_on_last_result();
  }

  void report_buffers(const KernelOperation& op, const BufferProblem& found) {
    log_.add({.kind = FindingKind::ShramOverlap,
              .offset = op.offset,
              .shram = true,
              .problem = fmt::format("in {}, {}", command_at(to_string(op.kind), op.offset),
                                     found.problem),
              .fix = found.fix});
  }

  Device& device_;
  const Family& family_;
  const OnChipMemory& on_chip_;
  FindingLog log_;
  OrderChecks order_;
  StorageChecks storage_;
  TableState tables_;
  WrittenBytes written_;
  std::uint32_t last_offset_ = 0;
};

Sanitizer::Sanitizer(Device& device) : checker_(std::make_unique<Checker>(device)) {}

Sanitizer::~Sanitizer() = default;

const std::vector<Finding>& Sanitizer::findings() const { return checker_->log().findings(); }

std::vector<Finding> Sanitizer::take_findings() { return checker_->log().take(); }

std::uint64_t Sanitizer::dropped() const { return checker_->log().dropped(); }

}  // namespace npusim
