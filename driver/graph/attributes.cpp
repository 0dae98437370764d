// The attributes that patterns match and listings show.
#include <npusim/driver/graph.h>

#include <algorithm>
#include <array>

#include "driver/graph/node_checks.h"

namespace npusim::driver::graph {
namespace {

using AttributeValue = std::optional<std::vector<double>>;

struct AttributeReader {
  std::string_view name;
  AttributeValue (*read)(const Node& node, const Call& call);
};

template <typename... Numbers>
AttributeValue numbers_if(bool present, Numbers... numbers) {
  if (!present) return std::nullopt;
  return std::vector<double>{static_cast<double>(numbers)...};
}

template <typename Number>
AttributeValue list_if(bool present, const std::vector<Number>& list) {
  if (!present) return std::nullopt;
  return std::vector<double>(list.begin(), list.end());
}

bool node_is(const Node& node, CallKind kind) { return node.op() == Op(kind); }
bool node_pools(const Node& node) {
  return node_is(node, CallKind::MaxPool) || node_is(node, CallKind::AveragePool);
}
bool node_slides(const Node& node) { return node_pools(node) || node_is(node, CallKind::Conv); }
bool node_computes(const Node& node) {
  return node.kind == NodeKind::Call && !only_moves(node.call.kind);
}

AttributeValue read_kernel(const Node& node, const Call& call) {
  if (node_is(node, CallKind::Conv) && call.weights && call.weights->values().shape.size() == 4) {
    return numbers_if(true, call.weights->values().shape[1], call.weights->values().shape[2]);
  }
  return numbers_if(node_pools(node), call.kernel.height, call.kernel.width);
}

constexpr std::array<AttributeReader, 18> kAttributeReaders = {{
    {"kernel", read_kernel},
    {"stride",
     [](const Node& n, const Call& c) {
       return numbers_if(node_slides(n), c.stride.height, c.stride.width);
     }},
    {"dilation",
     [](const Node& n, const Call& c) {
       return numbers_if(node_slides(n), c.dilation.height, c.dilation.width);
     }},
    {"padding",
     [](const Node& n, const Call& c) {
       return numbers_if(node_slides(n), c.padding.top, c.padding.left, c.padding.bottom,
                         c.padding.right);
     }},
    {"groups",
     [](const Node& n, const Call& c) { return numbers_if(node_is(n, CallKind::Conv), c.groups); }},
    {"axes",
     [](const Node& n, const Call& c) {
       return list_if(
           node_is(n, CallKind::Concat) || node_is(n, CallKind::Mean) || node_is(n, CallKind::Sum),
           c.axes);
     }},
    {"before",
     [](const Node& n, const Call& c) { return list_if(node_is(n, CallKind::Pad), c.pad_before); }},
    {"after",
     [](const Node& n, const Call& c) { return list_if(node_is(n, CallKind::Pad), c.pad_after); }},
    {"fill",
     [](const Node& n, const Call& c) {
       return numbers_if(node_is(n, CallKind::Pad) || node_is(n, CallKind::Fill), c.fill);
     }},
    {"alpha", [](const Node& n,
                 const Call& c) { return numbers_if(node_is(n, CallKind::LeakyRelu), c.alpha); }},
    {"rounding",
     [](const Node& n, const Call& c) {
       return numbers_if(node_is(n, CallKind::Requantize), static_cast<int>(c.rounding));
     }},
    {"clamp",
     [](const Node& n, const Call& c) {
       if (!node_computes(n)) return AttributeValue();
       return numbers_if(true, std::max<std::int64_t>(c.clamp_min, min_value(n.type)),
                         std::min<std::int64_t>(c.clamp_max, max_value(n.type)));
     }},
    {"table",
     [](const Node& n, const Call& c) { return numbers_if(node_computes(n), !c.table.empty()); }},
    {"strides",
     [](const Node& n, const Call&) {
       if (n.kind != NodeKind::View || n.geometries.empty()) return AttributeValue();
       return list_if(true, n.geometries[0].strides);
     }},
    {"offset",
     [](const Node& n, const Call&) {
       if (n.kind != NodeKind::View || n.geometries.empty()) return AttributeValue();
       return numbers_if(true, n.geometries[0].offset);
     }},
    {"by_address",
     [](const Node& n, const Call&) {
       return numbers_if(n.kind == NodeKind::View || n.kind == NodeKind::Assemble, n.by_address);
     }},
    {"scale",
     [](const Node& n, const Call&) {
       return numbers_if(n.quantization.has_value(), n.quantization.value_or(Affine{}).scale);
     }},
    {"zero_point",
     [](const Node& n, const Call&) {
       return numbers_if(n.quantization.has_value(), n.quantization.value_or(Affine{}).zero_point);
     }},
}};

}  // namespace

std::optional<std::vector<double>> Node::attribute(std::string_view attribute_name) const {
  const auto* reader = std::ranges::find(kAttributeReaders, attribute_name, &AttributeReader::name);
  return reader == kAttributeReaders.end() ? std::nullopt : reader->read(*this, call);
}

std::vector<std::string_view> attribute_names() {
  std::vector<std::string_view> names(kAttributeReaders.size());
  std::ranges::transform(kAttributeReaders, names.begin(), &AttributeReader::name);
  return names;
}

}  // namespace npusim::driver::graph
