#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/driver/pattern.h>
#include <npusim/model/error.h>

#include <algorithm>

#include "driver/graph/node_checks.h"

namespace npusim::driver::graph {

struct Pattern::Term {
  enum class Kind { Check, Capture, Operands, All, Either };
  using Rest = std::function<bool()>;

  Kind kind = Kind::Check;
  std::function<bool(const Graph&, NodeId)> check;
  std::string name;
  std::vector<Pattern> parts;
  std::vector<Op> ops;  // that the check admits; empty for all

  // Succeeds if the node fits and `rest` then succeeds, so that a later failure can come back for
  // another alternative. A failure leaves the match as it was.
  bool fits(const Graph& graph, NodeId id, Match& match, const Rest& rest) const {
    switch (kind) {
      case Kind::Check:
        return check(graph, id) && rest();
      case Kind::Capture: {
        const auto [entry, is_new] = match.captures.try_emplace(name, id);
        if (entry->second == id && rest()) return true;
        if (is_new) match.captures.erase(entry);
        return false;
      }
      case Kind::Either:
        return std::ranges::any_of(
            parts, [&](const Pattern& part) { return part.term_->fits(graph, id, match, rest); });
      case Kind::Operands:
        return graph.node(id).operands.size() == parts.size() &&
               parts_fit(graph, id, 0, match, rest);
      default:
        return parts_fit(graph, id, 0, match, rest);
    }
  }

  bool parts_fit(const Graph& graph, NodeId id, std::size_t first, Match& match,
                 const Rest& rest) const {
    if (first == parts.size()) return rest();
    const NodeId subject = kind == Kind::Operands ? graph.node(id).operands[first] : id;
    return parts[first].term_->fits(graph, subject, match,
                                    [&] { return parts_fit(graph, id, first + 1, match, rest); });
  }

  bool allows_operands(std::size_t count) const {
    const auto allows = [&](const Pattern& part) { return part.term_->allows_operands(count); };
    if (kind == Kind::All) return std::ranges::all_of(parts, allows);
    if (kind == Kind::Either) return std::ranges::any_of(parts, allows);
    if (kind == Kind::Operands) return parts.size() == count;
    return ops.empty() ||
           std::ranges::any_of(ops, [&](const Op& op) { return takes_operand_count(op, count); });
  }
};

NodeId Match::operator[](std::string_view name) const {
  const auto found = captures.find(name);
  if (found == captures.end()) throw Error(fmt::format("the match has no capture '{}'", name));
  return found->second;
}

Pattern::Pattern(Term term) : term_(std::make_shared<const Term>(std::move(term))) {}

Pattern Pattern::and_also(Term term) const {
  return Pattern({.kind = Term::Kind::All, .parts = {*this, Pattern(std::move(term))}});
}

Pattern Pattern::any() { return Pattern({.kind = Term::Kind::All}); }
Pattern Pattern::placeholder() { return op(NodeKind::Input); }
Pattern Pattern::op(const Op& op) { return one_of({op}); }

Pattern Pattern::one_of(const std::vector<Op>& ops) {
  if (ops.empty()) throw Error("a pattern's set of operations is empty");
  const auto check = [ops](const Graph& graph, NodeId id) {
    const Node& node = graph.node(id);
    return std::ranges::any_of(
        ops, [&](const Op& op) { return op == node.op() || op == Op(node.kind); });
  };
  return Pattern({.check = check, .ops = ops});
}

Pattern Pattern::operands(std::vector<Pattern> patterns) const {
  if (!term_->allows_operands(patterns.size())) {
    throw Error(fmt::format("no node that this pattern matches has {} operands", patterns.size()));
  }
  return and_also({.kind = Term::Kind::Operands, .parts = std::move(patterns)});
}

Pattern Pattern::capture(std::string name) const {
  if (name.empty()) throw Error("a capture needs a name");
  return and_also({.kind = Term::Kind::Capture, .name = std::move(name)});
}

Pattern Pattern::dtype(DataType type) const {
  return where([type](const Graph& graph, NodeId id) { return graph.node(id).type == type; });
}

Pattern Pattern::shape(Shape sizes) const {
  if (std::ranges::any_of(sizes, [](std::int64_t size) { return size < -1; })) {
    throw Error(fmt::format("a pattern's shape {} has a size below -1", shape_string(sizes)));
  }
  return where([sizes = std::move(sizes)](const Graph& graph, NodeId id) {
    return std::ranges::equal(
        sizes, graph.node(id).shape,
        [](std::int64_t want, std::int64_t size) { return want == -1 || want == size; });
  });
}

Pattern Pattern::attribute(std::string name, std::vector<double> values) const {
  const std::vector<std::string_view> names = attribute_names();
  if (std::ranges::find(names, name) == names.end()) {
    throw Error(fmt::format("unknown attribute '{}'; there are {}", name, fmt::join(names, ", ")));
  }
  // Nodes hold these as floats, and 0.1 should match the float nearest to it.
  if (name == "scale" || name == "alpha") {
    for (double& value : values) value = static_cast<float>(value);
  }
  return where([name = std::move(name), values = std::move(values)](const Graph& graph, NodeId id) {
    return graph.node(id).attribute(name) == values;
  });
}

Pattern Pattern::single_use() const {
  return where([](const Graph& graph, NodeId id) { return graph.uses(id) == 1; });
}

Pattern Pattern::where(std::function<bool(const Graph&, NodeId)> check) const {
  if (!check) throw Error("a pattern's check is empty");
  return and_also({.check = std::move(check)});
}

Pattern operator|(const Pattern& a, const Pattern& b) {
  return Pattern({.kind = Pattern::Term::Kind::Either, .parts = {a, b}});
}

std::optional<Match> Pattern::match(const Graph& graph, NodeId root) const {
  graph.node(root);
  Match result = {root};
  if (!term_->fits(graph, root, result, [] { return true; })) return std::nullopt;
  return result;
}

std::vector<Match> Pattern::find_all(const Graph& graph) const {
  std::vector<Match> matches;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (std::optional<Match> found = match(graph, id)) matches.push_back(std::move(*found));
  }
  return matches;
}

}  // namespace npusim::driver::graph
