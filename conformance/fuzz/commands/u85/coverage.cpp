#include "conformance/fuzz/commands/u85/coverage.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "conformance/fuzz/commands/descriptions.h"
#include "conformance/fuzz/commands/u85/program.h"
#include "model/u85/family.h"

namespace npusim::conformance::u85 {
namespace {

using Words = std::vector<std::string>;

constexpr std::array kModeNames = {"double-symmetric", "natural", "double-asymmetric",
                                   "symmetric",        "to-zero", "to-lower"};
constexpr std::array kFormatNames = {"standard", "fast-raw", "fast-4-bit", "fast-2-bit"};
constexpr std::array kStartNames = {"reset", "keep", "ifm2"};
constexpr std::array kStorageNames = {"memory", "", "chain", "none"};

std::string micro_block_text(const Shape3& micro) {
  return fmt::format("{}x{}x{}", micro.height, micro.width, micro.depth);
}

std::string form_of(const Operation& op, const Operand& input) {
  if (input.storage == Storage::None) return "scalar";
  if (input.storage == Storage::Chain) return "chain";
  return input.map.shape == op.shape ? "memory" : "broadcast";
}

std::string order_of(const Operation& op) {
  return fmt::format("{}{} {}-bit", op.sparse ? "sparse " : "",
                     op.part_kernel ? "part-kernel" : "depth-first",
                     8 * element_bytes(op.ifm.map.type));
}

// One way in which operations differ: the values that a kind must show, and an operation's own.
struct Dimension {
  const char* name;
  Words (*values)(Kind);
  std::string (*value)(const Operation&);
};

Words when(bool applies, Words values) { return applies ? std::move(values) : Words(); }
std::string yes_or_no(bool holds) { return holds ? "yes" : "no"; }
bool rearranges(Kind kind) { return accumulates(kind) && kind != Kind::Depthwise; }
bool slides(Kind kind) {
  return has_filter(kind) || kind == Kind::MaxPool || kind == Kind::MinPool ||
         kind == Kind::SumPool || kind == Kind::AveragePool;
}
bool keeps(Kind kind) { return kind <= Kind::MaxPool; }

Words input_types(Kind kind) {
  Words types;
  if (facts(kind).least_bytes == 1) types = {"int8"};
  if (facts(kind).least_bytes == 1 && facts(kind).most_bytes > 1)
    types = {"int8", "uint8", "int16"};
  if (facts(kind).most_bytes == 4) types.emplace_back("int32");
  return types;
}

Words starts(Kind kind) {
  if (kind == Kind::NonePool) return {"keep", "ifm2"};
  if (kind == Kind::MatrixProduct) return {"reset", "keep"};
  return when(keeps(kind), {"reset", "keep", "ifm2"});
}

Words table_names(Kind kind) {
  Words names = {"none"};
  for (const TableFacts& table : kTables) names.emplace_back(table.name);
  return when(
      kind == Kind::Conv || kind == Kind::SumPool || kind == Kind::Add || kind == Kind::Bilinear,
      names);
}

Words operand_forms(Kind kind, bool second) {
  const bool fixed_sides = shifts(kind) || kind == Kind::Div;
  if (!is_binary(kind)) return when(is_elementwise(kind) && !second, {"memory", "chain"});
  if (!fixed_sides) return {"memory", "chain", "broadcast", "scalar"};
  return second ? Words{"memory", "broadcast", "scalar"} : Words{"memory", "chain"};
}

using Op = const Operation&;
// clang-format off
const std::array<Dimension, 24> kDimensions = {{
    {"ifm", input_types, [](Op op) { return std::string(to_string(op.ifm.map.type)); }},
    {"ofm", [](Kind k) { return keeps(k) || k == Kind::NonePool ? Words{"int8", "uint8", "int16", "int32", "int64"}
                                                                : Words{"int8", "uint8", "int16", "int32"}; },
     [](Op op) { return std::string(to_string(op.ofm.map.type)); }},
    {"output", [](Kind k) { return keeps(k) ? Words{"memory", "chain", "none"} : when(!resizes(k), {"memory", "chain"}); },
     [](Op op) -> std::string { return name_from(kStorageNames, op.ofm.storage); }},
    {"ifm-bricks", [](Kind) { return Words{"yes", "no"}; }, [](Op op) { return yes_or_no(op.ifm.map.layout == Layout::Nhcwb16); }},
    {"ofm-bricks", [](Kind) { return Words{"yes", "no"}; }, [](Op op) { return yes_or_no(op.ofm.map.layout == Layout::Nhcwb16); }},
    {"clamp", [](Kind) { return Words{"yes", "no"}; }, [](Op op) { return yes_or_no(op.clamps); }},
    {"rounding", [](Kind k) { return when(scales_result(k) || k == Kind::Shr, {kModeNames.begin(), kModeNames.end()}); },
     [](Op op) -> std::string { return name_from(kModeNames, op.ofm.scaling.mode); }},
    {"table", table_names, [](Op op) { return std::string(op.table != nullptr ? op.table->name : "none"); }},
    {"transpose", [](Kind k) { return rearranges(k) ? Words{"1", "2", "3", "6", "7"} : when(is_elementwise(k), {"6"}); },
     [](Op op) { return std::to_string(op.transpose); }},
    {"reverse", [](Kind k) { return when(rearranges(k), {"1", "2", "3"}); }, [](Op op) { return std::to_string(op.reverse); }},
    {"start", starts, [](Op op) -> std::string { return name_from(kStartNames, op.start); }},
    {"accumulator", [](Kind k) { return when(slides(k) || keeps(k) || k == Kind::NonePool, {"32", "48"}); },
     [](Op op) { return std::to_string(op.accumulator_bits); }},
    {"records", [](Kind k) { return when(has_filter(k) || k == Kind::NonePool, {"yes", "no"}); },
     [](Op op) { return yes_or_no(op.records.bytes != 0); }},
    {"padding", [](Kind k) { return when(slides(k), {"yes", "no"}); }, [](Op op) { return yes_or_no(op.window.padded()); }},
    {"stride", [](Kind k) { return when(slides(k), {"1", "2", "3"}); }, [](Op op) { return std::to_string(op.window.stride_x); }},
    {"dilation", [](Kind k) { return when(has_filter(k), {"2"}); }, [](Op op) { return std::to_string(op.window.dilation_x); }},
    {"upscale", [](Kind k) { return when(has_filter(k), {"yes"}); }, [](Op op) { return yes_or_no(op.window.upscale != Upscale::None); }},
    {"sub-kernels", [](Kind k) { return when(slides(k) && k != Kind::AveragePool, {"yes"}); }, [](Op op) { return yes_or_no(op.window.width > 8); }},
    {"weights", [](Kind k) { return when(k == Kind::Conv, {kFormatNames.begin(), kFormatNames.end()}); },
     [](Op op) -> std::string { return name_from(kFormatNames, op.weight_format); }},
    {"fetched-weights", [](Kind k) { return when(has_filter(k), {"yes"}); },
     [](Op op) { return yes_or_no(op.weight_streams[0].region.index != 0); }},
    {"a", [](Kind k) { return operand_forms(k, false); }, [](Op op) { return form_of(op, op.ifm); }},
    {"b", [](Kind k) { return operand_forms(k, true); }, [](Op op) { return form_of(op, op.ifm2); }},
    {"double-rounding-offset", [](Kind k) { return when(scales_operands(k), {"0", "15", "20"}); },
     [](Op op) { return std::to_string(op.ifm.scaling.double_rounding_offset); }},
    {"in-place", [](Kind k) { return when(k == Kind::Add || k == Kind::Abs || k == Kind::NonePool, {"yes"}); },
     [](Op op) { return yes_or_no(!op.accesses.writes.empty() && std::ranges::count(op.accesses.reads, op.accesses.writes[0]) > 0); }},
}};
// clang-format on

std::string kind_bin(Kind kind, std::string_view name, std::string_view value) {
  return fmt::format("u85-{}/{}={}", facts(kind).name, name, value);
}

// The weight order depends on all of these.
std::string order_bin(const Operation& op, const NpuConfig& config) {
  return fmt::format("u85-weight-order/{} {} npu={}",
                     op.kind == Kind::Conv
                         ? order_of(op)
                         : fmt::format("depthwise {}-bit", 8 * element_bytes(op.ifm.map.type)),
                     micro_block_text(op.micro_block), config.name());
}

void add_order_bins(const NpuConfig& config, std::set<std::string>& bins) {
  for (int form = 0; form < 16; ++form) {
    Operation op = {.kind = (form & 8) != 0 ? Kind::Depthwise : Kind::Conv,
                    .part_kernel = (form & 1) != 0,
                    .sparse = (form & 2) != 0};
    op.ifm.map.type = (form & 4) != 0 ? DataType::Int16 : DataType::Int8;
    for (const Shape3& micro : Hardware::of(config).micro_blocks) {
      op.micro_block = micro;
      bins.insert(order_bin(op, config));
    }
  }
}

std::string transfer_bin(int dimensions, std::string_view indexing) {
  return fmt::format("u85-dma/{}d {}", dimensions, indexing);
}

std::string describe_scaling(const Scaling& s) {
  return fmt::format("{}>>{} d={} {}", s.multiplier, s.shift, s.double_rounding_offset,
                     name_from(kModeNames, s.mode));
}

std::string describe_operand(const Operand& operand) {
  const FeatureMap& map = operand.map;
  if (operand.storage == Storage::Memory) return describe_map(map);
  return fmt::format("{} zp={} {}", to_string(map.type), map.zero_point,
                     operand.storage == Storage::Chain ? fmt::format("chain {}", map.region.index)
                                                       : fmt::format("none({})", operand.scalar));
}

std::string describe_operation(const Operation& op) {
  std::string text = fmt::format("{} {}", facts(op.kind).name, describe_operand(op.ifm));
  if (op.has_ifm2()) text += ", " + describe_operand(op.ifm2);
  text += fmt::format(" -> {}; transpose={} reverse={}", describe_operand(op.ofm), op.transpose,
                      op.reverse);
  if (accumulates(op.kind)) {
    text += fmt::format(" {} acc={} start={}", describe_window(op.window), op.accumulator_bits,
                        name_from(kStartNames, op.start));
  }
  if (op.kind == Kind::Conv) {
    text += fmt::format(" {} {}", order_of(op), name_from(kFormatNames, op.weight_format));
  }
  for (const ResizeAxis& axis : {op.resize_y, op.resize_x}) {
    if (resizes(op.kind)) text += fmt::format(" (o*{}{:+})/{}", axis.step, axis.offset, axis.n);
  }
  if (scales_operands(op.kind)) {
    text += fmt::format(" a({}) b({})", describe_scaling(op.ifm.scaling),
                        describe_scaling(op.ifm2.scaling));
  }
  return text + fmt::format(" {}({}) table={} {} block={} of {}",
                            op.records.bytes != 0 ? "records" : "scale",
                            describe_scaling(op.ofm.scaling),
                            op.table != nullptr ? op.table->name : "none",
                            op.clamps ? fmt::format("{}..{}", op.min, op.max) : "unclamped",
                            micro_block_text(op.block), micro_block_text(op.micro_block));
}

}  // namespace

std::vector<std::string> all_bins() {
  const std::span<const NpuConfig> configs = npusim::u85::family().configs();
  std::set<std::string> bins = {"u85-branch/backward", "u85-branch/unconditional",
                                "u85-branch/taken", "u85-branch/not-taken", "u85-dma/table"};
  for (int length = 2; length <= 4; ++length)
    bins.insert(fmt::format("u85-chain/length={}", length));
  for (int dimensions = 1; dimensions <= 3; ++dimensions) {
    for (const char* indexing : {"plain", "gather", "scatter"}) {
      bins.insert(transfer_bin(dimensions, indexing));
    }
  }
  for (std::string& bin : Corners::all_bins("u85-", 48)) bins.insert(std::move(bin));
  for (std::size_t index = 0; index < kKinds.size(); ++index) {
    const auto kind = static_cast<Kind>(index);
    for (const Dimension& dimension : kDimensions) {
      for (const std::string& value : dimension.values(kind)) {
        bins.insert(kind_bin(kind, dimension.name, value));
      }
    }
    for (const NpuConfig& config : configs) bins.insert(kind_bin(kind, "npu", config.name()));
  }
  for (const NpuConfig& config : configs) add_order_bins(config, bins);
  return {bins.begin(), bins.end()};
}

void cover_steps(const NpuConfig& config, const std::vector<Step>& steps, const ScalarU85& after,
                 std::set<std::string>& bins) {
  after.corners().add_bins("u85-", bins);
  if (after.decisions()[0]) bins.insert("u85-branch/not-taken");
  if (after.decisions()[1]) bins.insert("u85-branch/taken");
  int chained = 0;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    if (const auto* op = std::get_if<Operation>(&steps[index])) {
      for (const Dimension& dimension : kDimensions) {
        bins.insert(kind_bin(op->kind, dimension.name, dimension.value(*op)));
      }
      bins.insert(kind_bin(op->kind, "npu", config.name()));
      if (has_filter(op->kind)) bins.insert(order_bin(*op, config));
      ++chained;
      if (op->ofm.storage == Storage::Chain) continue;
      bins.insert(fmt::format("u85-chain/length={}", std::exchange(chained, 0)));
    } else if (const auto* dma = std::get_if<Transfer>(&steps[index])) {
      bins.insert(dma->destination.region == kTableRegion
                      ? "u85-dma/table"
                      : transfer_bin(dma->dimensions, dma->source.indexed        ? "gather"
                                                      : dma->destination.indexed ? "scatter"
                                                                                 : "plain"));
    } else {
      const auto& branch = std::get<Branch>(steps[index]);
      if (branch.target <= index) bins.insert("u85-branch/backward");
      if (!branch.conditional) bins.insert("u85-branch/unconditional");
    }
  }
}

std::string describe(const Step& step) {
  if (const auto* op = std::get_if<Operation>(&step)) return describe_operation(*op);
  if (const auto* branch = std::get_if<Branch>(&step)) {
    return fmt::format("branch to step {}{}", branch->target + 1,
                       branch->conditional ? " if the last result is odd" : "");
  }
  const auto side = [](const TransferSide& s) {
    return fmt::format("{}+{} strides({},{}){}",
                       s.region == kTableRegion ? "tables" : fmt::format("r{}", s.region), s.offset,
                       s.plane_stride, s.row_stride, s.indexed ? " indexed" : "");
  };
  const auto& dma = std::get<Transfer>(step);
  return fmt::format("dma {} -> {}; {}D {}x{}x{} bytes", side(dma.source), side(dma.destination),
                     dma.dimensions, dma.planes, dma.rows, dma.bytes);
}

}  // namespace npusim::conformance::u85
