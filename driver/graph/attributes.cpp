// The attributes that patterns match and listings show.
#include <npusim/driver/graph.h>
#include <npusim/driver/program.h>

#include <algorithm>
#include <array>

#include "driver/lowering/call_kinds.h"

namespace npusim::driver::graph {
namespace {

using AttributeValue = std::optional<std::vector<double>>;

struct AttributeReader {
  std::string_view name;
  // Of calls: what the kind's row must list. The readers of the others decide for themselves.
  std::string_view listed_as;
  AttributeValue (*read)(const Node& node, const Call& call);
};

template <typename... Numbers>
AttributeValue numbers(Numbers... values) {
  return std::vector<double>{static_cast<double>(values)...};
}

template <typename Number>
AttributeValue number_list(const std::vector<Number>& list) {
  return std::vector<double>(list.begin(), list.end());
}

AttributeValue read_kernel(const Node& /*node*/, const Call& call) {
  if (!call.weights || call.weights->values().shape.size() != 4) {
    return numbers(call.kernel.height, call.kernel.width);
  }
  return numbers(call.weights->values().shape[1], call.weights->values().shape[2]);
}

AttributeValue read_clamp(const Node& node, const Call& call) {
  if (node.type == DataType::Int32) return numbers(call.wide_min, call.wide_max);
  return numbers(std::max<std::int64_t>(call.clamp_min, min_value(node.type)),
                 std::min<std::int64_t>(call.clamp_max, max_value(node.type)));
}

bool is_view(const Node& node) { return node.kind == NodeKind::View && !node.geometries.empty(); }

constexpr std::array<AttributeReader, 21> kAttributeReaders = {{
    {"kernel", "kernel", read_kernel},
    {"stride", "stride",
     [](const Node&, const Call& c) { return numbers(c.stride.height, c.stride.width); }},
    {"dilation", "dilation",
     [](const Node&, const Call& c) { return numbers(c.dilation.height, c.dilation.width); }},
    {"padding", "padding",
     [](const Node&, const Call& c) {
       return numbers(c.padding.top, c.padding.left, c.padding.bottom, c.padding.right);
     }},
    {"groups", "groups", [](const Node&, const Call& c) { return numbers(c.groups); }},
    {"axes", "axes", [](const Node&, const Call& c) { return number_list(c.axes); }},
    {"before", "before", [](const Node&, const Call& c) { return number_list(c.pad_before); }},
    {"after", "after", [](const Node&, const Call& c) { return number_list(c.pad_after); }},
    {"fill", "fill", [](const Node&, const Call& c) { return numbers(c.fill); }},
    {"alpha", "alpha", [](const Node&, const Call& c) { return numbers(c.alpha); }},
    {"rounding", "rounding",
     [](const Node&, const Call& c) { return numbers(static_cast<int>(c.rounding)); }},
    {"comparison", "comparison",
     [](const Node&, const Call& c) { return numbers(static_cast<int>(c.comparison)); }},
    {"parameters", "parameters",
     [](const Node&, const Call& c) { return number_list(c.parameters); }},
    {"operation", "operation",
     [](const Node&, const Call& c) {
       return c.task ? numbers(static_cast<int>(c.task->operation.kind)) : std::nullopt;
     }},
    {"clamp", "clamp", read_clamp},
    {"table", "clamp", [](const Node&, const Call& c) { return numbers(!c.table.empty()); }},
    {"strides", "",
     [](const Node& n, const Call&) {
       return is_view(n) ? number_list(n.geometries[0].strides) : std::nullopt;
     }},
    {"offset", "",
     [](const Node& n, const Call&) {
       return is_view(n) ? numbers(n.geometries[0].offset) : std::nullopt;
     }},
    {"by_address", "",
     [](const Node& n, const Call&) {
       const bool addresses = n.kind == NodeKind::View || n.kind == NodeKind::Assemble;
       return addresses ? numbers(n.by_address) : std::nullopt;
     }},
    {"scale", "",
     [](const Node& n, const Call&) {
       return n.quantization ? numbers(n.quantization->scale) : std::nullopt;
     }},
    {"zero_point", "",
     [](const Node& n, const Call&) {
       return n.quantization ? numbers(n.quantization->zero_point) : std::nullopt;
     }},
}};

}  // namespace

std::optional<std::vector<double>> Node::attribute(std::string_view attribute_name) const {
  const auto* reader = std::ranges::find(kAttributeReaders, attribute_name, &AttributeReader::name);
  if (reader == kAttributeReaders.end()) return std::nullopt;
  const bool listed = kind == NodeKind::Call && has_attribute(call.kind, reader->listed_as);
  return listed || reader->listed_as.empty() ? reader->read(*this, call) : std::nullopt;
}

std::vector<std::string_view> attribute_names() {
  std::vector<std::string_view> names(kAttributeReaders.size());
  std::ranges::transform(kAttributeReaders, names.begin(), &AttributeReader::name);
  return names;
}

}  // namespace npusim::driver::graph
