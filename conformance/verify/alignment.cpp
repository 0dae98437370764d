#include "conformance/verify/alignment.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "conformance/sources/tflite/host_executor.h"

namespace npusim::conformance {
namespace {

// No compiler fuses this many layers. After a mismatch nothing later is found, and without a limit
// each of those layers would walk back over all the others.
constexpr std::size_t kMostMissingLayers = 64;

bool is_convolution_result(const Piece& piece) {
  // 32-bit results are partial sums.
  return piece.operation && has_weights(piece.operation->kind) &&
         element_bytes(piece.values.type) < 4;
}

bool copies_its_input(const Piece& piece) {
  return piece.operation && is_copy_like(*piece.operation);
}

// Empty if the piece reads something, but nothing that has been reached from the anchors.
std::optional<Prospect> descent_of(int index, std::span<const Piece> pieces,
                                   const std::map<int, Prospect>& reached) {
  Prospect prospect{index};
  bool descends = pieces[index].sources.empty();
  for (const int source : pieces[index].sources) {
    const auto found = reached.find(source);
    if (found == reached.end()) continue;
    descends = true;
    const Prospect& behind = found->second;
    if (behind.borrowed) continue;
    prospect.hops = std::max(prospect.hops, behind.hops + 1);
    prospect.computations = std::max(
        prospect.computations, behind.computations + (copies_its_input(pieces[source]) ? 0 : 1));
    prospect.convolutions = std::max(prospect.convolutions, behind.convolutions);
  }
  if (is_convolution_result(pieces[index])) ++prospect.convolutions;
  return descends ? std::optional(prospect) : std::nullopt;
}

}  // namespace

Alignment::Alignment(const Runs& runs)
    : runs_(&runs),
      producers_(runs.graph.tensors.size(), -1),
      changed_(runs.graph.tensors.size()),
      covers_(runs.graph.tensors.size()),
      owners_(runs.capture.pieces.size(), -1) {
  const std::vector<Piece>& pieces = runs.capture.pieces;
  Links links = {.readers = std::vector<std::vector<int>>(pieces.size()),
                 .twins = std::vector<std::vector<int>>(pieces.size())};
  for (int index = 0; index < std::ssize(pieces); ++index) {
    for (const int source : pieces[index].sources) links.readers[source].push_back(index);
    if (pieces[index].sources.empty()) links.roots.push_back(index);
    if (!is_featureless(pieces[index].values)) links.twins[pieces[index].twin].push_back(index);
  }
  links_ = std::make_shared<const Links>(std::move(links));

  const driver::tflite::Graph& graph = runs.graph;
  for (int layer = 0; layer < std::ssize(graph.operators); ++layer) {
    roles_.push_back(runs.language().role(graph, graph.operators[layer]));
    for (const int tensor : graph.operators[layer].outputs) producers_[tensor] = layer;
  }
  for (int input = 0; input < std::ssize(graph.inputs); ++input) {
    set_cover(graph.inputs[input], {{Fit{input}}, true});
  }
  for (int layer = 0; layer < std::ssize(graph.operators); ++layer) find_layer(layer);
}

const Array& Alignment::expected(int tensor) const {
  return changed_[tensor] ? *changed_[tensor] : *runs_->reference.value(tensor);
}

bool Alignment::has_own_result(int tensor) const {
  return covers_[tensor].complete && std::ranges::any_of(covers_[tensor].fits, [&](const Fit& fit) {
           return owners_[fit.piece] == tensor;
         });
}

Lineage Alignment::lineage(int tensor) const {
  std::set<int> layers = {producers_[tensor]};
  std::set<int> missing = layers;
  std::set<int> anchors;
  std::vector<int> open = {producers_[tensor]};  // nearest first
  for (std::size_t next = 0; next < open.size() && missing.size() < kMostMissingLayers; ++next) {
    const int layer = open[next];
    for (const int input : runs_->graph.operators[layer].inputs) {
      if (input == driver::tflite::kAbsentTensor) continue;
      if (!covers_[input].empty()) anchors.insert(input);
      if (covers_[input].complete || producers_[input] < 0) continue;
      if (covers_[input].empty()) missing.insert(producers_[input]);
      if (layers.insert(producers_[input]).second) open.push_back(producers_[input]);
    }
  }
  return {{layers.begin(), layers.end()},
          {missing.begin(), missing.end()},
          {anchors.begin(), anchors.end()}};
}

bool Alignment::is_short(const Lineage& lineage) const {
  return std::ranges::count_if(lineage.missing,
                               [&](int layer) { return !can_merge(roles_[layer]); }) <= 1;
}

// A tensor may have been found in a copy that was made for another reader, so the originals count.
std::set<int> Alignment::anchor_pieces(const Lineage& lineage) const {
  const std::vector<Piece>& pieces = runs_->capture.pieces;
  std::vector<int> open;
  for (const int anchor : lineage.anchors) {
    for (const Fit& fit : covers_[anchor].fits) open.push_back(fit.piece);
  }
  std::set<int> anchored;
  while (!open.empty()) {
    const int index = open.back();
    open.pop_back();
    if (!anchored.insert(index).second || !copies_its_input(pieces[index])) continue;
    for (const int source : pieces[index].sources) {
      if (owners_[source] >= 0) open.push_back(source);
    }
  }
  return anchored;
}

// Goes from the anchors to their readers in the pieces' order, so that a search which ends early
// costs nothing for the rest of the run.
void Alignment::visit_prospects(int tensor, const Lineage& lineage,
                                const std::function<bool(const Prospect&)>& visit) const {
  const std::vector<Piece>& pieces = runs_->capture.pieces;
  const std::set<int> anchored = anchor_pieces(lineage);
  std::set<int> first_twins;
  for (const int index : anchored) first_twins.insert(pieces[index].twin);
  std::set<int> twins;
  for (const int first : first_twins) {
    twins.insert(links_->twins[first].begin(), links_->twins[first].end());
  }
  std::set<int> open = anchored;
  open.insert(twins.begin(), twins.end());
  open.insert(links_->roots.begin(), links_->roots.end());

  std::map<int, Prospect> reached;
  while (!open.empty()) {
    const int index = open.extract(open.begin()).value();
    const Prospect as_anchor = {.piece = index, .borrowed = true};
    const bool is_anchor = anchored.contains(index);
    const bool available = owners_[index] < 0 || owners_[index] == tensor;
    std::optional<Prospect> prospect;
    // A copy may have been taken for another tensor with the same values.
    if (is_anchor || available || copies_its_input(pieces[index])) {
      prospect = is_anchor ? as_anchor : descent_of(index, pieces, reached);
    }
    if (prospect && (is_anchor || available) && !visit(*prospect)) return;
    // Of two layers with equal results, each may have been found in the other's piece.
    if (!prospect && twins.contains(index)) prospect = as_anchor;
    if (!prospect) continue;
    reached.emplace(index, *prospect);
    open.insert(links_->readers[index].begin(), links_->readers[index].end());
  }
}

std::vector<Prospect> Alignment::prospects(int tensor, const Lineage& lineage) const {
  std::vector<Prospect> found;
  visit_prospects(tensor, lineage, [&](const Prospect& prospect) {
    found.push_back(prospect);
    return true;
  });
  return found;
}

void Alignment::set_cover(int tensor, Cover cover) {
  for (const Fit& fit : covers_[tensor].fits) {
    if (owners_[fit.piece] == tensor) owners_[fit.piece] = -1;
  }
  for (const Fit& fit : cover.fits) {
    if (owners_[fit.piece] < 0) owners_[fit.piece] = tensor;
  }
  covers_[tensor] = std::move(cover);
}

void Alignment::find_layer(int layer) {
  const driver::tflite::Operator& op = runs_->graph.operators[layer];
  for (const int tensor : op.outputs) {
    const Lineage way = lineage(tensor);
    Cover cover = find_exactly(tensor, way, false);
    if (!cover.complete && roles_[layer] == LayerRole::Reshape && covers_[op.inputs[0]].complete) {
      cover = covers_[op.inputs[0]];
    }
    if (!cover.complete && can_merge(roles_[layer])) {
      Cover merged = find_exactly(tensor, way, true);
      // The part of a movement that its inputs happen to fill says nothing.
      if (merged.complete || roles_[layer] != LayerRole::Movement) cover = std::move(merged);
    }
    set_cover(tensor, std::move(cover));
  }
}

Cover Alignment::find_exactly(int tensor, const Lineage& lineage, bool may_borrow) const {
  const std::vector<Piece>& pieces = runs_->capture.pieces;
  const bool moves = roles_[producers_[tensor]] == LayerRole::Movement;
  const bool may_search = is_short(lineage);
  // Featureless values prove little, so they count only from an operation that the lineage's layers
  // can account for.
  int most_convolutions = 0;
  int most_computations = 0;
  for (const int layer : lineage.missing) {
    const LayerRole role = roles_[layer];
    const bool convolves =
        runs_->language().usually_becomes(runs_->graph.operators[layer], OpKind::Conv);
    most_convolutions += role == LayerRole::Composite ? 2 : static_cast<int>(convolves);
    most_computations += role == LayerRole::Composite ? 1000 : role == LayerRole::Function ? 4 : 1;
  }

  CoverBuilder builder(expected(tensor), pieces);
  std::vector<int> fillers;
  const auto offer = [&](const Prospect& prospect) {
    if (prospect.borrowed && !may_borrow) return;
    const bool featureless = is_featureless(pieces[prospect.piece].values);
    if (featureless &&
        (prospect.convolutions > most_convolutions || prospect.computations >= most_computations)) {
      return;
    }
    if (builder.add_where_likely(prospect.piece)) return;
    if (!may_search || prospect.computations > 0) return;
    if (!featureless) builder.add_anywhere(prospect.piece);
    if (featureless && moves) fillers.push_back(prospect.piece);
  };
  visit_prospects(tensor, lineage, [&](const Prospect& prospect) {
    if (!builder.cover().complete) offer(prospect);
    return !builder.cover().complete;
  });
  for (const int piece : fillers) builder.add_anywhere(piece);
  const bool by_chance =
      !builder.cover().complete && std::ranges::all_of(builder.cover().fits, [&](const Fit& fit) {
        return is_featureless(pieces[fit.piece].values);
      });
  return by_chance ? Cover{} : builder.cover();
}

// Returns whether a result changed.
bool Alignment::reevaluate(int layer) {
  const driver::tflite::Graph& graph = runs_->graph;
  const driver::tflite::Operator& op = graph.operators[layer];
  std::vector<Array> operands(op.inputs.size());
  std::vector<Array*> inputs(op.inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (op.inputs[i] == driver::tflite::kAbsentTensor) continue;
    const driver::tflite::Tensor& tensor = graph.tensors[op.inputs[i]];
    operands[i] = tensor.is_variable ? initial_state(tensor) : expected(op.inputs[i]);
    inputs[i] = &operands[i];
  }
  std::vector<Array> results;
  try {
    results = make_host_executor()->run(graph, layer, inputs);
  } catch (const Error&) {
    return false;  // wrong values may make a zero divisor, or an index out of range
  }
  bool differs = false;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i] == expected(op.outputs[i])) continue;
    changed_[op.outputs[i]] = std::make_shared<const Array>(std::move(results[i]));
    differs = true;
  }
  return differs;
}

void Alignment::assume(int tensor, Cover cover) {
  const std::vector<driver::tflite::Operator>& operators = runs_->graph.operators;
  const int first = producers_[tensor] + 1;
  for (int layer = first; layer < std::ssize(operators); ++layer) {
    for (const int output : operators[layer].outputs) set_cover(output, {});
  }
  changed_[tensor] =
      std::make_shared<const Array>(cover.paint(expected(tensor), runs_->capture.pieces));
  set_cover(tensor, std::move(cover));

  std::set<int> stale = {tensor};
  for (int layer = first; layer < std::ssize(operators); ++layer) {
    const driver::tflite::Operator& op = operators[layer];
    if (std::ranges::any_of(op.inputs, [&](int input) { return stale.contains(input); }) &&
        reevaluate(layer)) {
      stale.insert(op.outputs.begin(), op.outputs.end());
    }
    find_layer(layer);
  }
}

}  // namespace npusim::conformance
