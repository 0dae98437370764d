#include "driver/graph/test_support.h"
#include "driver/graph/views.h"

namespace npusim::driver::graph::pattern_test {

using test::mentions;
using test::refusal_of;
using ::testing::ElementsAre;
using ::testing::Pair;

NodeId add_binary(Graph& graph, CallKind kind, NodeId a, NodeId b) {
  return graph.add_call({kind, {{}, {}}}, {a, b}, DataType::Int8, {2, 3});
}

// max(x + x, x * constant), and a leaky ReLU of it.
struct Patterns : ::testing::Test {
  Patterns() { graph.add_output(leaky); }

  Graph graph;
  NodeId x = graph.add_input(DataType::Int8, {2, 3}, Affine{0.1F, 3}, "x");
  NodeId constant = graph.add_constant(test::seeded_codes({3}, 2));
  NodeId sum = add_binary(graph, CallKind::Add, x, x);
  NodeId product = add_binary(graph, CallKind::Mul, x, constant);
  NodeId maximum = add_binary(graph, CallKind::Max, sum, product);
  NodeId leaky = graph.add_call({.kind = CallKind::LeakyRelu, .inputs = {{}}, .alpha = 0.1F},
                                {maximum}, DataType::Int8, {2, 3});

  const Pattern any = Pattern::any();
  const Pattern add = Pattern::op(CallKind::Add);
  const Pattern mul = Pattern::op(CallKind::Mul);
  const Pattern max = Pattern::op(CallKind::Max);

  std::vector<NodeId> roots(const Pattern& pattern) const {
    std::vector<NodeId> found;
    for (const Match& match : pattern.find_all(graph)) found.push_back(match.root);
    return found;
  }
};

TEST_F(Patterns, MatchOperationSetsPlaceholdersAndOperands) {
  EXPECT_THAT(roots(Pattern::one_of({CallKind::Add, CallKind::Mul})), ElementsAre(sum, product));
  EXPECT_THAT(roots(Pattern::placeholder()), ElementsAre(x));
  EXPECT_THAT(roots(any.operands({any})), ElementsAre(leaky));
  EXPECT_THAT(roots(any.operands({Pattern::placeholder(), Pattern::op(NodeKind::Constant)})),
              ElementsAre(product));
  EXPECT_EQ(roots(Pattern::op(NodeKind::Call)).size(), 4U);
  EXPECT_THAT(roots(max.operands({mul, add})), ElementsAre());
}

TEST_F(Patterns, AnImpossibleArityIsRefusedAtOnce) {
  EXPECT_THAT(refusal_of([&] { add.operands({any}); }), mentions("1 operands"));
  EXPECT_THROW((add | mul).capture("a").operands({any, any, any}), Error);
  EXPECT_THROW(Pattern::placeholder().operands({any}), Error);
  EXPECT_THAT(roots((add | Pattern::op(CallKind::LeakyRelu)).operands({any})), ElementsAre(leaky));
}

TEST_F(Patterns, FailuresAndLosingAlternativesLeaveNoCapture) {
  const Pattern pattern =
      any.operands({any.capture("loser"), add}) | any.operands({any, mul.capture("winner")});
  EXPECT_FALSE(pattern.match(graph, sum));
  const Match match = *pattern.match(graph, maximum);
  EXPECT_THAT(match.captures, ElementsAre(Pair("winner", product)));
  EXPECT_THAT(refusal_of([&] { match["loser"]; }), mentions("no capture 'loser'"));
}

TEST_F(Patterns, EachMatchOwnsItsBindings) {
  const std::vector<Match> matches = (add | mul).capture("node").find_all(graph);
  ASSERT_EQ(matches.size(), 2U);
  EXPECT_EQ(matches[0]["node"], sum);
  EXPECT_EQ(matches[1]["node"], product);
}

TEST_F(Patterns, AreImmutableAndAlternationIsAssociative) {
  const Pattern two = add | mul;
  const Pattern left = two | max;
  two.capture("c").dtype(DataType::Int16);
  EXPECT_THAT(roots(two), ElementsAre(sum, product));
  EXPECT_THAT(roots(left), ElementsAre(sum, product, maximum));
  EXPECT_EQ(roots(add | (mul | max)), roots(left));
}

TEST_F(Patterns, ARepeatedCaptureMeansTheSameNode) {
  EXPECT_THAT(roots(any.operands({any.capture("a"), any.capture("a")})), ElementsAre(sum));
}

TEST_F(Patterns, ALaterConflictComesBackForAnotherAlternative) {
  const Pattern first = any.capture("a") | any.operands({any.capture("a"), any});
  const Pattern pattern = max.operands({first, any.operands({any.capture("a"), any})});
  EXPECT_EQ((*pattern.match(graph, maximum))["a"], x);
}

TEST_F(Patterns, ConstantsAndMissingMetadataJustDoNotMatch) {
  EXPECT_THAT(roots(mul.operands({any, any.operands({any})})), ElementsAre());
  EXPECT_THAT(roots(mul.operands({any, any.attribute("scale", {1})})), ElementsAre());
  EXPECT_THAT(roots(any.attribute("stride", {1, 1})), ElementsAre());
}

TEST_F(Patterns, AttributesAreMatched) {
  const Pattern leaky_relu = Pattern::op(CallKind::LeakyRelu);
  EXPECT_THAT(roots(leaky_relu.attribute("alpha", {0.1})), ElementsAre(leaky));
  EXPECT_THAT(roots(leaky_relu.attribute("alpha", {5})), ElementsAre());
  EXPECT_THAT(refusal_of([&] { any.attribute("aplha", {1}); }), mentions("'aplha'", "alpha"));
}

TEST_F(Patterns, EveryKindTakesCapturesAndChecks) {
  for (const Pattern& kind : {any, Pattern::placeholder(), add | Pattern::placeholder()}) {
    const Pattern checked = kind.capture("x").dtype(DataType::Int8).attribute("zero_point", {3});
    EXPECT_EQ((*checked.shape({-1, 3}).match(graph, x))["x"], x);
    EXPECT_FALSE(checked.shape({3}).match(graph, x));
    EXPECT_FALSE(checked.dtype(DataType::UInt8).match(graph, x));
    EXPECT_FALSE(checked.single_use().match(graph, x));
    EXPECT_FALSE(checked.where([](const Graph&, NodeId) { return false; }).match(graph, x));
  }
}

TEST_F(Patterns, AUsersRewriteReplacesItsMatchAndDropsWhatIsLeftOver) {
  const Rewrite first_operand = {
      "first", max.operands({any.capture("a"), any}),
      [](Graph&, const Match& match) -> std::optional<NodeId> { return match["a"]; }};
  std::map<std::string, int> applied;
  const Graph result = rewrite(graph, {first_operand}, &applied);
  EXPECT_THAT(applied, ElementsAre(Pair("first", 1)));
  EXPECT_EQ(result.size(), 3);
  EXPECT_EQ(graph.size(), 6);
  EXPECT_EQ(compile(graph, {.fuse = false, .rewrites = {first_operand}}).graph.size(), 3);
}

TEST_F(Patterns, ABadRewriteIsNamed) {
  const auto refusal = [&](const decltype(Rewrite::replace)& replace) {
    return refusal_of([&] { rewrite(graph, {{"bad", mul, replace}}); });
  };
  EXPECT_THAT(refusal([&](Graph&, const Match&) { return constant; }),
              mentions("'bad'", "int8[2, 3], by int8[3]"));
  EXPECT_THAT(refusal([](Graph&, const Match&) { return 99; }), mentions("no node 99"));
  EXPECT_THAT(refusal([](Graph& g, const Match& match) { return g.add(g.node(match.root)); }),
              mentions("'bad' still applies"));
  EXPECT_THAT(refusal([](Graph& g, const Match&) {
                return g.add_input(DataType::Int8, {2, 3});
              }),
              mentions("no inputs"));
}

TEST_F(Patterns, AGraphRefusesNodesThatDoNotFitAndStaysAsItWas) {
  const auto refusal = [&](const Call& call, const std::vector<NodeId>& operands,
                           const Shape& shape) {
    return refusal_of([&] { graph.add_call(call, operands, DataType::Int8, shape, "n"); });
  };
  EXPECT_THAT(refusal({CallKind::Add, {{}, {}}}, {x, x}, {3, 3}), mentions("add 'n'", "[3, 3]"));
  EXPECT_THAT(refusal({CallKind::Add, {{}}}, {x}, {2, 3}), mentions("1 operands"));
  EXPECT_THAT(refusal({CallKind::Conv, {{}}}, {x}, {2, 3}), mentions("no weights"));
  EXPECT_THAT(refusal({CallKind::Requantize, {{0, 0}}}, {x}, {2, 3}), mentions("scale 0"));
  EXPECT_THAT(refusal({CallKind::Copy}, {77}, {2, 3}), mentions("no node 77"));
  EXPECT_THAT(refusal_of([&] { graph.add_view(x, {{4}, {2}}); }), mentions("leaves its 6"));
  EXPECT_THAT(refusal_of([&] { graph.add_input(DataType::Float32, {1}); }), mentions("float32"));
  EXPECT_THAT(refusal_of([&] {
                graph.add_input(DataType::Int8, {1 << 20, 1 << 20});
              }),
              mentions("2 GiB"));
  EXPECT_EQ(graph.size(), 6);
  EXPECT_EQ(graph.uses(x), 3);
}

TEST_F(Patterns, ListingsKeepNamesAsText) {
  graph.add_output(graph.add_view(x, {{3}, {2}, 1}, "a\"];\\\n&lt;"));
  EXPECT_THAT(to_string(graph),
              mentions("%0 = input int8[2, 3] scale=0.1 zero_point=3 \"x\"\n", "%4 = max(%2, %3)",
                       "alpha=0.1", "%6 = view(%0) int8[3] strides=2 offset=1", "output %5"));
  EXPECT_THAT(to_dot(graph), mentions("digraph", "n3 -> n4 [label=1];", "n6 -> out1;",
                                      R"([label="a\"];\\ &amp;lt;\nview int8[3])"));
  EXPECT_EQ(op_from_name("max-pool"), Op(CallKind::MaxPool));
  EXPECT_THAT(refusal_of([] { op_from_name("relu"); }), mentions("'relu'", "requantize"));
}

TEST(Views, ComposedStridesPickTheSameElements) {
  std::mt19937 random(3);
  const auto any_view = [&](std::int64_t elements) {
    for (;;) {
      Geometry view = {.offset = static_cast<std::int64_t>(random() % elements)};
      for (int rank = 1 + random() % 3; rank > 0; --rank) {
        view.shape.push_back(1 + random() % 4);
        view.strides.push_back(static_cast<int>(random() % 13) - 4);
      }
      const ElementRange reach = reach_of(view);
      if (reach.begin >= 0 && reach.end <= elements) return view;
    }
  };
  const auto picks = [](const Geometry& view) {
    Shape offsets;
    for_each_offset(view, [&](std::int64_t offset) { offsets.push_back(offset); });
    return offsets;
  };
  int composed = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const Geometry inner = any_view(60);
    const Geometry outer = any_view(element_count(inner.shape));
    const std::optional<Geometry> both = compose_views(inner, outer);
    if (!both) continue;
    Shape expected = picks(outer);
    for (std::int64_t& index : expected) index = picks(inner)[index];
    ASSERT_EQ(picks(*both), expected) << trial;
    ++composed;
  }
  EXPECT_GT(composed, 2000);
}

}  // namespace npusim::driver::graph::pattern_test
