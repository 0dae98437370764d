// Patterns over graphs, and rewrites written with them (docs/graphs.md).
#pragma once

#include <npusim/driver/graph.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace npusim::driver::graph {

// The nodes that one match bound. It shares nothing with its pattern or with other matches.
struct Match {
  NodeId root = 0;
  std::map<std::string, NodeId, std::less<>> captures;

  bool has(std::string_view name) const { return captures.contains(name); }
  NodeId operator[](std::string_view name) const;  // throws Error unless has(name)
};

// Immutable: each method returns a new pattern that asks for more of the same node.
class Pattern {
 public:
  static Pattern any();
  static Pattern placeholder();  // an input of the graph
  static Pattern op(const Op& op);
  static Pattern one_of(const std::vector<Op>& ops);

  // Exactly these operands, in order. Throws Error if no node that fits so far can have as many.
  Pattern operands(std::vector<Pattern> patterns) const;
  // A name that occurs twice means the same node both times.
  Pattern capture(std::string name) const;
  Pattern dtype(DataType type) const;
  Pattern shape(Shape sizes) const;  // -1 takes any size
  // Throws Error for a name that is not in attribute_names().
  Pattern attribute(std::string name, std::vector<double> values) const;
  // The node has one use: inside a match, it has no other reader and is no output.
  Pattern single_use() const;
  Pattern where(std::function<bool(const Graph&, NodeId)> check) const;

  // The first alternative with which the whole pattern matches wins.
  friend Pattern operator|(const Pattern& a, const Pattern& b);

  std::optional<Match> match(const Graph& graph, NodeId root) const;
  std::vector<Match> find_all(const Graph& graph) const;

 private:
  struct Term;
  explicit Pattern(Term term);
  Pattern and_also(Term term) const;

  std::shared_ptr<const Term> term_;
};

struct Rewrite {
  std::string name;
  Pattern pattern;
  // Returns the node that takes the root's place, with the root's type and shape, or nothing to
  // decline. The graph ends at the root; the function may add nodes to it.
  std::function<std::optional<NodeId>(Graph& graph, const Match& match)> replace;
};

// The built-in rewrites. Each keeps every bit of every output.
std::vector<Rewrite> fusions();

// Applies the rewrites until none does, and drops the nodes that no output needs. `applied`, if
// given, counts each by name. Throws Error for a replacement that does not fit, and for rewrites
// that never stop.
Graph rewrite(const Graph& graph, const std::vector<Rewrite>& rewrites,
              std::map<std::string, int>* applied = nullptr);

}  // namespace npusim::driver::graph
