#include <fmt/format.h>
#include <npusim/driver/pattern.h>

#include <algorithm>

#include "model/base/errors.h"

namespace npusim::driver::graph {

// One sweep. It copies the nodes that are needed into a new graph, and offers each to the rewrites
// as it arrives. They see only earlier nodes, so they cannot make a cycle; use counts include the
// readers still to come.
class Rewriter {
 public:
  Rewriter(const Graph& source, const std::vector<Rewrite>& rewrites) {
    const std::vector<int> uses = needed_uses(source);
    std::vector<NodeId> moved(source.size());
    for (NodeId id = 0; id < source.size(); ++id) {
      const bool is_input = source.node(id).kind == NodeKind::Input;
      if (uses[id] == 0 && !is_input) continue;
      Node node = source.node(id);
      for (NodeId& operand : node.operands) operand = moved[operand];
      const NodeId root = result_.size();
      result_.nodes_.push_back(std::make_shared<const Node>(std::move(node)));
      result_.uses_.push_back(uses[id]);
      if (is_input) result_.inputs_.push_back(root);
      moved[id] = first_replacement(root, rewrites);
    }
    result_.outputs_ = source.outputs();
    for (GraphOutput& output : result_.outputs_) output.node = moved[output.node];
  }

  Graph& result() { return result_; }
  const std::vector<std::string_view>& applied() const { return applied_; }
  bool left_unused_nodes() const { return left_unused_nodes_; }

 private:
  static std::vector<int> needed_uses(const Graph& graph) {
    std::vector<int> uses(graph.size());
    for (const GraphOutput& output : graph.outputs()) ++uses[output.node];
    for (NodeId id = graph.size() - 1; id >= 0; --id) {
      if (uses[id] == 0) continue;
      for (const NodeId operand : graph.node(id).operands) ++uses[operand];
    }
    return uses;
  }

  NodeId first_replacement(NodeId root, const std::vector<Rewrite>& rewrites) {
    for (const Rewrite& rule : rewrites) {
      const std::optional<Match> match = rule.pattern.match(result_, root);
      if (!match) continue;
      const NodeId replacement = with_context(fmt::format("rewrite '{}'", rule.name),
                                              [&] { return replace(rule, *match); });
      if (replacement == root) continue;
      applied_.emplace_back(rule.name);
      return replacement;
    }
    return root;
  }

  NodeId replace(const Rewrite& rule, const Match& match) {
    if (!rule.replace) throw Error("it has no function");
    const int size = result_.size();
    const std::size_t inputs = result_.inputs().size();
    const int uses = result_.uses(match.root);
    const NodeId replacement = rule.replace(result_, match).value_or(match.root);
    if (result_.size() < size || result_.inputs().size() != inputs || !result_.outputs().empty()) {
      throw Error("it may add nodes, but no inputs or outputs");
    }
    const Node& before = result_.node(match.root);
    const Node& after = result_.node(replacement);
    if (before.type != after.type || before.shape != after.shape) {
      throw Error(fmt::format("it replaces '{}', which is {}{}, by {}{}", before.name,
                              npusim::to_string(before.type), shape_string(before.shape),
                              npusim::to_string(after.type), shape_string(after.shape)));
    }
    result_.uses_[replacement] += uses;
    result_.uses_[match.root] -= uses;
    std::vector<NodeId> unused;
    for (NodeId id = size; id < result_.size(); ++id) {
      if (result_.uses(id) == 0) unused.push_back(id);
    }
    if (result_.uses(match.root) == 0) unused.push_back(match.root);
    release(std::move(unused));
    return replacement;
  }

  void release(std::vector<NodeId> unused) {
    while (!unused.empty()) {
      left_unused_nodes_ = true;
      const Node& node = result_.node(unused.back());
      unused.pop_back();
      for (const NodeId operand : node.operands) {
        if (--result_.uses_[operand] == 0) unused.push_back(operand);
      }
    }
  }

  Graph result_;
  std::vector<std::string_view> applied_;
  bool left_unused_nodes_ = false;
};

Graph rewrite(const Graph& graph, const std::vector<Rewrite>& rewrites,
              std::map<std::string, int>* applied) {
  constexpr int kMaxSweeps = 100;
  const std::int64_t max_nodes = 64 * (std::int64_t{graph.size()} + 64);
  std::map<std::string, int> counts;
  Graph current = graph;
  for (int sweep = 1;; ++sweep) {
    Rewriter rewriter(current, rewrites);
    current = std::move(rewriter.result());
    if (rewriter.applied().empty()) {
      if (applied != nullptr) *applied = std::move(counts);
      if (rewriter.left_unused_nodes()) return std::move(Rewriter(current, {}).result());
      return current;
    }
    if (sweep == kMaxSweeps || current.size() > max_nodes) {
      throw Error(
          fmt::format("rewrite '{}' still applies after {} sweeps; does it match its own "
                      "replacement?",
                      rewriter.applied().back(), sweep));
    }
    for (const std::string_view name : rewriter.applied()) ++counts[std::string(name)];
  }
}

}  // namespace npusim::driver::graph
