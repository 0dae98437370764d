// A graph as text and as Graphviz source.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/driver/graph.h>

#include <algorithm>

namespace npusim::driver::graph {
namespace {

bool is_default_attribute(const Node& node, std::string_view name,
                          const std::vector<double>& values) {
  const auto all_are = [&](double usual) {
    return std::ranges::count(values, usual) == std::ssize(values);
  };
  if (name == "stride" || name == "dilation" || name == "groups") return all_are(1);
  if (name == "clamp") {
    return values[0] == min_value(node.type) && values[1] == max_value(node.type);
  }
  return (name == "padding" || name == "rounding" || name == "table" || name == "offset" ||
          name == "by_address") &&
         all_are(0);
}

// "stride=2,2", "table"
std::vector<std::string> listed_attributes(const Node& node) {
  std::vector<std::string> texts;
  for (const std::string_view name : attribute_names()) {
    const std::optional<std::vector<double>> values = node.attribute(name);
    if (!values || is_default_attribute(node, name, *values)) continue;
    if (name == "table" || name == "by_address") {
      texts.emplace_back(name);
    } else if (name == "operation") {
      texts.emplace_back(npusim::to_string(static_cast<OpKind>(static_cast<int>(values->front()))));
    } else if (name == "scale" || name == "alpha") {
      texts.push_back(fmt::format("{}={}", name, static_cast<float>(values->front())));
    } else {
      texts.push_back(fmt::format("{}={}", name, fmt::join(*values, ",")));
    }
  }
  return texts;
}

std::string listed_type(const Node& node) {
  return fmt::format("{}{}", npusim::to_string(node.type), shape_string(node.shape));
}

// Safe between double quotes, for Graphviz too, which also reads HTML entities there.
std::string escaped_name(std::string_view name, std::string_view ampersand) {
  std::string text;
  for (const char c : name) {
    if (c == '"' || c == '\\') text += '\\';
    if (c == '&') {
      text += ampersand;
    } else {
      text += static_cast<unsigned char>(c) < ' ' || c == '\x7f' ? ' ' : c;
    }
  }
  return text;
}

}  // namespace

std::string to_string(const Graph& graph) {
  std::string text;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    text += fmt::format("%{} = {}", id, to_string(node.op()));
    if (!node.operands.empty()) text += fmt::format("(%{})", fmt::join(node.operands, ", %"));
    text += " " + listed_type(node);
    for (const std::string& attribute : listed_attributes(node)) text += " " + attribute;
    text += fmt::format(" \"{}\"\n", escaped_name(node.name, "&"));
  }
  for (const GraphOutput& output : graph.outputs()) {
    text += fmt::format("output %{} \"{}\"\n", output.node, escaped_name(output.name, "&"));
  }
  return text;
}

std::string to_dot(const Graph& graph) {
  std::string text = "digraph npusim {\n  node [shape=box];\n";
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    std::string label = fmt::format("{}\\n{} {}", escaped_name(node.name, "&amp;"),
                                    to_string(node.op()), listed_type(node));
    for (const std::string& attribute : listed_attributes(node)) label += "\\n" + attribute;
    const char* style = node.by_address ? ", style=dashed" : "";
    if (node.kind == NodeKind::Input) style = ", shape=ellipse";
    text += fmt::format("  n{} [label=\"{}\"{}];\n", id, label, style);
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      text += fmt::format("  n{} -> n{}{};\n", node.operands[i], id,
                          node.operands.size() > 1 ? fmt::format(" [label={}]", i) : "");
    }
  }
  for (std::size_t i = 0; i < graph.outputs().size(); ++i) {
    const GraphOutput& output = graph.outputs()[i];
    text += fmt::format("  out{} [label=\"output {}\\n{}\", shape=ellipse];\n  n{} -> out{};\n", i,
                        i, escaped_name(output.name, "&amp;"), output.node, i);
  }
  return text + "}\n";
}

}  // namespace npusim::driver::graph
