// Finds the device's version of a source tensor whose right values appear nowhere in its run.
//
// A compiler leaves no map from layers to operations, so this searches. Every result that the
// device wrote is a piece. The candidates are the pieces computed from the layer's known inputs,
// and they are grouped by what the parts of one layer would have in common. Each group is laid over
// the tensor as a cover, placed by its addresses, since its values cannot be trusted. Each cover
// gets a score from how alike its values are and how well its operation suits the layer. The best
// comes first; only a bounded number are tried.
#include "conformance/verify/suspects.h"

#include <algorithm>
#include <compare>
#include <map>
#include <set>

#include "model/core/geometry.h"

namespace npusim::conformance {
namespace {

constexpr std::size_t kMostCoversTried = 48;

// What each piece of evidence adds to a suspect's score. Values that all agree give 1, so likeness
// decides where there is any, and the rest breaks ties between layers that look equally wrong.
constexpr double kCorrelationWeight = 0.5;  // it survives a wrong scale, but proves less
constexpr double kUsualOperationBonus = 0.3;
constexpr double kDatabaseVote = 0.3;  // for or against
constexpr double kTableUseBonus = 0.2;
constexpr double kCompleteCoverBonus = 0.1;
constexpr double kZeroPointBonus = 0.1;

// What it takes to name a suspect by its values alone. Fewer elements agree by chance too often.
constexpr std::int64_t kLeastTellingElements = 8;
constexpr double kLeastAgreement = 0.6;
constexpr double kLeastCorrelation = 0.95;

// The settings that the stripes and slices of one layer share.
struct LayerSettings {
  DataType type = DataType::Int8;
  int output_zero_point = 0;
  int input_zero_point = 0;
  int input_depth = 0;
  Activation::Function function = Activation::Function::Clamp;
  int clamp_min = 0;
  std::uint32_t multiplier = 0;
  int shift = 0;

  auto operator<=>(const LayerSettings&) const = default;
};

// Pieces with equal keys form a group. What is absent does not count.
struct GroupKey {
  std::optional<OpKind> kind;
  std::optional<int> hops;  // the distance from the layer's inputs
  std::optional<LayerSettings> settings;
  int cpu_operator = -1;  // these two for what the CPU wrote
  std::int64_t elements = 0;

  auto operator<=>(const GroupKey&) const = default;
};

// A piece is offered in up to three groups. The stripes and slices of one layer have the same
// settings and distance from its inputs; but a recurrent layer's steps lie at many distances, and a
// damaged command has other settings.
std::vector<GroupKey> group_keys(const Piece& piece, int hops) {
  if (!piece.operation)
    return {{.cpu_operator = piece.cpu_operator, .elements = piece.values.size()}};
  const KernelOperation& op = *piece.operation;
  const Scale scale = op.ofm_scale.value_or(Scale{});
  const LayerSettings settings = {.type = op.ofm.type,
                                  .output_zero_point = op.ofm.zero_point,
                                  .input_zero_point = op.ifm.zero_point,
                                  .input_depth = reduces_depth(op.kind) ? op.ifm.shape.depth : 0,
                                  .function = op.activation.function,
                                  .clamp_min = op.activation.min,
                                  .multiplier = scale.multiplier,
                                  .shift = scale.shift};
  return {{.kind = op.kind, .hops = hops, .settings = settings},
          {.kind = op.kind, .settings = settings},
          {.kind = op.kind, .hops = hops}};
}

bool applies_function(const Piece& piece) {
  return piece.operation && piece.operation->activation.function != Activation::Function::Clamp;
}

class SuspectFinder {
 public:
  SuspectFinder(const Runs& runs, const Alignment& alignment, int tensor,
                const DebugDatabase* database)
      : runs_(runs),
        alignment_(alignment),
        database_(database),
        pieces_(runs.capture.pieces),
        tensor_(tensor),
        expected_(alignment.expected(tensor)),
        lineage_(alignment.lineage(tensor)) {}

  std::vector<Suspect> find() {
    for (const std::vector<Prospect>& group : groups()) {
      // A group may hold several layers: twins that read the same input.
      for (std::span<const Prospect> rest = group; !rest.empty();) {
        if (++covers_tried_ > kMostCoversTried) break;
        rest = try_cover(rest);
      }
    }
    std::ranges::stable_sort(suspects_, std::greater(), &Suspect::score);
    return std::move(suspects_);
  }

 private:
  bool may_use(const Prospect& prospect) const {
    const Array& values = pieces_[prospect.piece].values;
    if (element_bytes(values.type) != element_bytes(expected_.type) ||
        is_float(values.type) != is_float(expected_.type) || values.size() > expected_.size()) {
      return false;
    }
    // Where a fused activation changed nothing, a stripe was taken for the layer before it.
    return !prospect.borrowed || (can_merge(alignment_.role(alignment_.producer(tensor_))) &&
                                  std::ranges::any_of(lineage_.anchors, [&](int anchor) {
                                    const Cover& cover = alignment_.cover(anchor);
                                    return !cover.complete && cover.holds(prospect.piece);
                                  }));
  }

  // Nearest first.
  std::vector<std::vector<Prospect>> groups() const {
    std::vector<std::vector<Prospect>> found;
    std::map<GroupKey, std::size_t> positions;
    for (const Prospect& prospect : alignment_.prospects(tensor_, lineage_)) {
      if (!may_use(prospect)) continue;
      for (const GroupKey& key : group_keys(pieces_[prospect.piece], prospect.hops)) {
        const auto [entry, is_new] = positions.try_emplace(key, found.size());
        if (is_new) found.emplace_back();
        found[entry->second].push_back(prospect);
      }
    }
    const auto same_pieces = [](const auto& a, const auto& b) {
      return std::ranges::equal(a, b, {}, &Prospect::piece, &Prospect::piece);
    };
    found.erase(std::unique(found.begin(), found.end(), same_pieces), found.end());
    // A group that can fill the tensor goes before the many small steps of a long computation.
    std::ranges::stable_partition(found, [&](const std::vector<Prospect>& group) {
      std::int64_t elements = 0;
      for (const Prospect& member : group) elements += pieces_[member.piece].values.size();
      return 2 * elements > expected_.size();
    });
    return found;
  }

  // What the first members span, as many as can fill the tensor.
  ByteRange storage_of(std::span<const Prospect> group) const {
    ByteRange storage = {UINT64_MAX, 0};
    std::int64_t elements = 0;
    for (const Prospect& member : group) {
      const std::optional<KernelOperation>& op = pieces_[member.piece].operation;
      if (!op || elements >= expected_.size()) break;
      const ByteRange range = bounds(op->ofm, Box::whole(op->ofm.shape));
      storage = {std::min(storage.begin, range.begin), std::max(storage.end, range.end)};
      elements += op->ofm.shape.elements();
    }
    return storage;
  }

  // Returns the members that remain once the tensor is full.
  std::span<const Prospect> try_cover(std::span<const Prospect> group) {
    CoverBuilder builder(expected_, pieces_, storage_of(group));
    std::vector<Prospect> used;
    for (; !group.empty() && !builder.cover().complete; group = group.subspan(1)) {
      const int piece = group[0].piece;
      const bool was_found =
          alignment_.cover(tensor_).holds(piece) && !is_featureless(pieces_[piece].values);
      if ((was_found && (builder.add_where_likely(piece) || builder.add_anywhere(piece))) ||
          builder.add_despite_values(piece)) {
        used.push_back(group[0]);
      }
    }
    const bool repeated = std::ranges::any_of(
        suspects_, [&](const Suspect& other) { return other.cover.fits == builder.cover().fits; });
    if (!used.empty() && !repeated) judge(builder.cover(), used);
    return group;
  }

  void judge(const Cover& cover, const std::vector<Prospect>& used) {
    const Array actual = cover.paint(expected_, pieces_);
    if (actual == expected_ && !cover.complete) return;
    const Likeness likeness =
        Likeness::between(expected_, actual, cover.mask(expected_.size(), pieces_));
    const Piece& first = pieces_[used[0].piece];
    Suspect suspect{cover, actual == expected_};
    suspect.indirect = std::ranges::max(used, {}, &Prospect::hops).hops > 0;
    suspect.by_structure = std::ranges::max(used, {}, &Prospect::computations).computations == 0 &&
                           (cover.complete || 2 * likeness.elements > expected_.size()) &&
                           is_usual_operation(first);
    suspect.by_values =
        cover.complete && likeness.elements >= kLeastTellingElements &&
        (likeness.agreement > kLeastAgreement || likeness.correlation > kLeastCorrelation);

    if (may_never_be_stored() && !suspect.exact && likeness.elements < kLeastTellingElements)
      return;
    if (applies_later_table(first) || may_never_be_stored()) {
      suspect.by_structure = suspect.by_structure && suspect.exact;
      suspect.by_values = false;
    }

    const double share =
        static_cast<double>(likeness.elements) / static_cast<double>(expected_.size());
    suspect.score = share * (likeness.agreement + likeness.correlation * kCorrelationWeight) +
                    (suspect.by_structure ? kUsualOperationBonus : 0) +
                    (cover.complete ? kCompleteCoverBonus : 0) +
                    (has_the_zero_point(first) ? kZeroPointBonus : 0) +
                    (uses_table_as_expected(first) ? kTableUseBonus : 0) + database_vote(first);
    suspects_.push_back(std::move(suspect));
  }

  // Whether the piece has been through a table that is a later layer's, and so is not this tensor.
  bool applies_later_table(const Piece& piece) const {
    const auto needs_table = [&](int layer) {
      return alignment_.role(layer) == LayerRole::Function ||
             alignment_.role(layer) == LayerRole::Composite;
    };
    if (!applies_function(piece) || std::ranges::any_of(lineage_.layers, needs_table)) return false;
    std::set<int> merged = {tensor_};
    const auto& layers = runs_.graph.operators;
    for (int layer = alignment_.producer(tensor_) + 1; layer < std::ssize(layers); ++layer) {
      const driver::tflite::Operator& op = layers[layer];
      if (op.inputs.empty() || !merged.contains(op.inputs[0])) continue;
      if (alignment_.role(layer) == LayerRole::Function) return true;
      if (can_merge(alignment_.role(layer))) merged.insert(op.outputs.begin(), op.outputs.end());
    }
    return false;
  }

  // A compiler computes what depends on constants alone, and leaves a widening to 32 bits to the
  // operation that reads it. Only later layers can show that a piece is such a tensor.
  bool may_never_be_stored() const {
    const int layer = alignment_.producer(tensor_);
    if (lineage_.anchors.empty()) return true;
    if (alignment_.role(layer) != LayerRole::Clamp || expected_.type != DataType::Int32)
      return false;
    return element_bytes(runs_.graph.tensors[runs_.graph.operators[layer].inputs[0]].type) < 4;
  }

  bool is_usual_operation(const Piece& piece) const {
    const auto& layers = runs_.graph.operators;
    if (!alignment_.is_short(lineage_)) return false;
    if (!piece.operation) {
      return piece.cpu_operator >= 0 && piece.values.size() == expected_.size() &&
             runs_.compiled.graph.operators[piece.cpu_operator].name ==
                 layers[alignment_.producer(tensor_)].name;
    }
    const KernelOperation& op = *piece.operation;
    const auto needs_operations = [&](int layer) { return !can_merge(alignment_.role(layer)); };
    const auto main = std::ranges::find_if(lineage_.missing, needs_operations);
    if (main != lineage_.missing.end()) {
      return runs_.language().usually_becomes(layers[*main], op.kind) &&
             (!is_copy_like(op) || op.kind == OpKind::Add);
    }
    const auto begun = std::ranges::find_if(lineage_.layers, needs_operations);
    if (begun != lineage_.layers.end() && runs_.language().usually_becomes(layers[*begun], op.kind))
      return true;
    const LayerRole role = alignment_.role(alignment_.producer(tensor_));
    if (role == LayerRole::Clamp) return is_copy_like(op);
    return role == LayerRole::Function && !has_weights(op.kind) && op.window == Window{} &&
           !op.reads_ifm2() &&
           (applies_function(piece) || op.kind == OpKind::LeakyRelu || op.kind == OpKind::Abs);
  }

  // Before a table, the zero point is that of the table's input.
  bool has_the_zero_point(const Piece& piece) const {
    return !piece.operation || applies_function(piece) ||
           piece.operation->ofm.zero_point ==
               runs_.graph.tensors[tensor_].quantization.zero_point();
  }

  bool uses_table_as_expected(const Piece& piece) const {
    return applies_function(piece) == std::ranges::any_of(lineage_.missing, [&](int layer) {
             return alignment_.role(layer) == LayerRole::Function;
           });
  }

  // Only a vote: the database names one layer for an operation that may stand for several.
  double database_vote(const Piece& piece) const {
    if (database_ == nullptr || !piece.operation) return 0;
    const SourceLayer* layer = database_->layer_at(piece.stream, piece.operation->offset);
    if (layer == nullptr) return 0;
    return std::ranges::binary_search(lineage_.layers, layer->operator_index) ? kDatabaseVote
                                                                              : -kDatabaseVote;
  }

  const Runs& runs_;
  const Alignment& alignment_;
  const DebugDatabase* database_;
  std::span<const Piece> pieces_;
  int tensor_;
  const Array& expected_;
  Lineage lineage_;
  std::size_t covers_tried_ = 0;
  std::vector<Suspect> suspects_;
};

}  // namespace

std::vector<Suspect> find_suspects(const Runs& runs, const Alignment& alignment, int tensor,
                                   const DebugDatabase* database) {
  return SuspectFinder(runs, alignment, tensor, database).find();
}

}  // namespace npusim::conformance
