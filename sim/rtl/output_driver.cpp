#include "sim/rtl/output_driver.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/base/integers.h"
#include "model/base/unaligned.h"
#include "model/datapath/arithmetic.h"
#include "sim/rtl/bits.h"
#include "sim/rtl/elements.h"

namespace npusim::sim::cosim {
namespace {

namespace output_port {
enum { kIn = 0, kTable = 1, kOut = 0 };
// clang-format off
enum {
  kAcc, kBias, kMultiplier, kShift,
  kRounding, kZeroPoint, kMin, kMax, kLookup, kSigned, kSize,
};
// clang-format on
enum { kAddress, kData };
}  // namespace output_port

enum class Lookup { None, Direct, Interpolated };

Lookup lookup_of(const KernelOperation& op) {
  if (!op.uses_table()) return Lookup::None;
  return element_bytes(op.output_range()) == 1 ? Lookup::Direct : Lookup::Interpolated;
}

// Why the unit has no function for this operation, or null.
const char* beyond_the_unit(const KernelOperation& op) {
  using Function = Activation::Function;
  if (op.activation.function != Function::Clamp && op.activation.function != Function::Table) {
    return "tanh or sigmoid";
  }
  if (element_bytes(op.ofm.type) > 4) return "64-bit output";
  if (lookup_of(op) == Lookup::Interpolated && element_bytes(op.ofm.type) == 4) {
    return "table from 16 to 32 bits";
  }
  return nullptr;
}

bool has_rounding_of(const KernelOperation& op) {
  return op.rounding == Rounding::Double ? op.double_rounding_offset == 0
                                         : op.rounding <= Rounding::Natural;
}

// Without a shift, all roundings are the same.
Rounding unit_rounding(const KernelOperation& op) {
  return has_rounding_of(op) ? op.rounding : Rounding::Natural;
}

// The unit always clamps. A value that needs no clamp passes one at the ends of int32.
OutputClamp unit_clamp(const KernelOperation& op) {
  const OutputClamp clamp = OutputClamp::of(op);
  return {clamp.zero_point, std::max<std::int64_t>(clamp.min, INT32_MIN),
          std::min<std::int64_t>(clamp.max, INT32_MAX)};
}

}  // namespace

OutputDriver::OutputDriver(Session& session, const UnitSource& source,
                           const rtl_abi::Module& module)
    : UnitDriver(session, source, module), lanes_(lanes_of("in_acc", 64)) {
  add_stimulus("in", {{"acc", lanes_ * 64},
                      {"bias", lanes_ * 40},
                      {"multiplier", lanes_ * 32},
                      {"shift", lanes_ * 6},
                      {"rounding", 2},
                      {"zero_point", 17},
                      {"min", 32},
                      {"max", 32},
                      {"lookup", 2},
                      {"signed", 1},
                      {"size", 2}});
  add_stimulus("table", {{"address", 9}, {"data", 32}});
  add_response("out", {{"value", lanes_ * 32}});
  end_ports(std::to_string(lanes_));
}

int OutputDriver::lanes_for(const NpuConfig& config) {
  return std::max(1, config.macs / config.cores / 64);
}

void OutputDriver::finish(const Kernel& kernel, Block& block) {
  kernel.finish(block);
  const KernelOperation& op = kernel.operation();
  if (op.ofm.storage == MapStorage::None) return;
  if (const char* reason = beyond_the_unit(op)) return bypass(reason, block.box.elements());

  kernel_ = &kernel;
  collect(block);
  if (const char* reason = beyond_the_ports()) return bypass(reason, block.box.elements());
  if (begin(to_string(op.kind), op.offset)) table_.clear();
  if (op.uses_table()) load_table();
  apply_settings();
  const std::uint64_t results_before = transfers(output_port::kOut);
  send_values();
  await(output_port::kOut, results_before + values_.size() / lanes_);
  end();

  const Value* value = values_.data();
  for_each_element(
      box_, [&](int y, int x, int c) { kernel.set_output(block, y, x, c, value++->actual); });
}

void OutputDriver::collect(const Block& block) {
  box_ = block.box;
  scalings_.resize(box_.depth);
  for (int c = 0; c < box_.depth; ++c) scalings_[c] = kernel_->output_scaling(box_.c + c);

  const int bits = 8 * element_bytes(kernel_->operation().ofm.type);
  values_.resize(round_up(box_.elements(), lanes_));
  auto value = values_.begin();
  for_each_element(box_, [&](int y, int x, int c) {
    *value++ = {kernel_->accumulator(block, y, x, c), c - box_.c,
                static_cast<std::uint32_t>(low_bits(kernel_->output(block, y, x, c), bits))};
  });
  std::fill(value, values_.end(), Value(value[-1]));
  sent_ = scored_ = 0;
}

const char* OutputDriver::beyond_the_ports() const {
  const KernelOperation& op = kernel_->operation();
  for (const auto& [bias, scale] : scalings_) {
    if (bias != wrap_signed(bias, 40)) return "bias beyond 40 bits";
    if (scale.shift != 0 && !has_rounding_of(op)) return "other rounding";
  }
  if (op.activation.overflow != Activation::Overflow::Wrap) return nullptr;
  for (const Value& value : values_) {
    const auto& [bias, scale] = scalings_[value.channel];
    const std::int64_t code =
        rescale(value.accumulator + bias, scale, unit_rounding(op)) + op.ofm.zero_point;
    if (code != wrap_signed(code, 32)) return "result that wraps at 32 bits";
  }
  return nullptr;
}

void OutputDriver::load_table() {
  const std::span<const std::uint8_t> table = kernel_->table();
  if (std::ranges::equal(table, table_)) return;
  table_.assign(table.begin(), table.end());
  for (std::uint32_t word = 0; word < table.size() / 4; ++word) {
    *input(output_port::kTable, output_port::kAddress) = word;
    *input(output_port::kTable, output_port::kData) =
        load_unaligned<std::uint32_t>(&table[4 * word]);
    send(output_port::kTable, transfers(output_port::kOut));
  }
}

void OutputDriver::apply_settings() {
  const KernelOperation& op = kernel_->operation();
  const OutputClamp clamp = unit_clamp(op);
  const auto set = [&](int field, std::int64_t value) {
    *input(output_port::kIn, field) = static_cast<std::uint32_t>(value);
  };
  set(output_port::kRounding, static_cast<int>(unit_rounding(op)));
  set(output_port::kZeroPoint, low_bits(clamp.zero_point, 17));
  set(output_port::kMin, clamp.min);
  set(output_port::kMax, clamp.max);
  set(output_port::kLookup, static_cast<int>(lookup_of(op)));
  set(output_port::kSigned, is_signed(op.output_range()) ? 1 : 0);
  set(output_port::kSize, element_bytes(op.ofm.type) / 2);
}

void OutputDriver::send_values() {
  while (sent_ < values_.size()) {
    {
      BitWriter accumulators(input(output_port::kIn, output_port::kAcc));
      BitWriter biases(input(output_port::kIn, output_port::kBias));
      BitWriter shifts(input(output_port::kIn, output_port::kShift));
      std::uint32_t* multipliers = input(output_port::kIn, output_port::kMultiplier);
      for (int lane = 0; lane < lanes_; ++lane) {
        const Value& value = values_[sent_++];
        const OutputScaling& scaling = scalings_[value.channel];
        accumulators.put(value.accumulator, 64);
        biases.put(scaling.bias, 40);
        shifts.put(scaling.scale.shift, 6);
        multipliers[lane] = scaling.scale.multiplier;
      }
    }
    send(output_port::kIn);
  }
}

void OutputDriver::score(int /*channel*/) {
  if (scored_ == sent_) unasked("out");
  const std::size_t first = scored_;
  scored_ += lanes_;
  for (int lane = 0; lane < lanes_; ++lane) {
    values_[first + lane].actual = output(output_port::kOut, 0)[lane];
    expected(output_port::kOut, 0)[lane] = values_[first + lane].model;
  }
  export_expected(output_port::kOut);
  for (std::size_t index = first; index < scored_; ++index) {
    if (values_[index].actual == values_[index].model) continue;
    RtlMismatch mismatch = describe(index);
    mismatch.actual = show(values_[index].actual);
    return wrong_value(mismatch);
  }
}

RtlMismatch OutputDriver::awaited() const { return describe(scored_); }

RtlMismatch OutputDriver::describe(std::size_t index) const {
  constexpr std::array<std::string_view, 3> kRoundings = {"double", "truncate", "natural"};
  constexpr std::array<std::string_view, 3> kLookups = {"none", "direct", "interpolated"};
  index = std::min<std::size_t>(index, box_.elements() - 1);
  const KernelOperation& op = kernel_->operation();
  const OutputClamp clamp = unit_clamp(op);
  const Value& value = values_[index];
  const OutputScaling& scaling = scalings_[value.channel];
  const std::size_t pixel = index / box_.depth;
  return {
      .coordinate = fmt::format("y={} x={} c={}", box_.y + pixel / box_.width,
                                box_.x + pixel % box_.width, box_.c + value.channel),
      .inputs = fmt::format(
          "acc={} bias={} multiplier={} shift={} rounding={} zero_point={} min={} max={} lookup={}",
          value.accumulator, scaling.bias, scaling.scale.multiplier, scaling.scale.shift,
          kRoundings[static_cast<int>(unit_rounding(op))], clamp.zero_point, clamp.min, clamp.max,
          kLookups[static_cast<int>(lookup_of(op))]),
      .expected = show(value.model)};
}

std::string OutputDriver::show(std::uint32_t bits) const {
  const DataType type = kernel_->operation().ofm.type;
  const int width = 8 * element_bytes(type);
  if (low_bits(bits, width) != bits) return fmt::format("{:#x}, wider than {} bits", bits, width);
  return std::to_string(is_signed(type) ? wrap_signed(bits, width) : bits);
}

}  // namespace npusim::sim::cosim
