#include "conformance/verify/diagnosis.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "conformance/verify/suspects.h"

namespace npusim::conformance {
namespace {

constexpr int kMostTrials = 4;  // for each tensor; a trial runs the rest of the reference
constexpr std::size_t kLongestRivalLineage = 8;

std::int64_t first_differing_byte(const Array& a, const Array& b) {
  return std::ranges::mismatch(a.bytes, b.bytes).in1 - a.bytes.begin();
}

class Diagnostician {
 public:
  Diagnostician(const Runs& runs, const DebugDatabase* database)
      : runs_(runs), graph_(runs.graph), database_(database), alignment_(runs) {}

  Diagnosis run(std::size_t most_divergences) {
    bool stopped_early = false;
    for (const driver::tflite::Operator& op : graph_.operators) {
      stopped_early = divergences_.size() >= most_divergences;
      if (stopped_early) break;
      for (const int tensor : op.outputs) {
        if (!alignment_.cover(tensor).complete && !turns_out_right(tensor)) examine(tensor);
        check_as_output(tensor);
      }
    }
    for (const int tensor : std::set(graph_.outputs.begin(), graph_.outputs.end())) {
      if (alignment_.producer(tensor) < 0) check_as_output(tensor);
    }
    return {std::move(divergences_), std::move(alignment_), stopped_early};
  }

 private:
  bool output_matches(const Alignment& alignment, std::size_t output) const {
    return alignment.expected(graph_.outputs[output]).bytes == runs_.capture.outputs[output].bytes;
  }

  bool differs_as_output(const Alignment& alignment, int tensor) const {
    const auto output = std::ranges::find(graph_.outputs, tensor);
    return output != graph_.outputs.end() &&
           !output_matches(alignment, output - graph_.outputs.begin());
  }

  const std::vector<Suspect>& suspects(int tensor) {
    const auto [entry, is_new] = suspects_.try_emplace(tensor);
    if (is_new) entry->second = find_suspects(runs_, alignment_, tensor, database_);
    return entry->second;
  }

  // Whether the pieces suit a later tensor better, such as the result of a fused activation.
  bool has_better_rival(int tensor, const Suspect& suspect) {
    for (std::size_t layer = alignment_.producer(tensor) + 1; layer < graph_.operators.size();
         ++layer) {
      for (const int rival : graph_.operators[layer].outputs) {
        if (alignment_.cover(rival).complete ||
            alignment_.lineage(rival).missing.size() > kLongestRivalLineage) {
          continue;
        }
        for (const Suspect& other : suspects(rival)) {
          if (other.score > suspect.score && (other.by_structure || other.by_values) &&
              other.cover.shares_piece_with(suspect.cover)) {
            return true;
          }
        }
      }
    }
    return false;
  }

  // How many later results a trial explains that were not explained before, and the reverse.
  struct Balance {
    int gained = 0;
    int lost = 0;

    void count(bool before, bool after) {
      gained += after && !before ? 1 : 0;
      lost += before && !after ? 1 : 0;
    }
  };

  Balance weigh(const Alignment& trial, int assumed) const {
    Balance balance;
    for (int tensor = 0; tensor < std::ssize(graph_.tensors); ++tensor) {
      if (alignment_.producer(tensor) <= alignment_.producer(assumed)) continue;
      // Which of two equal tensors owns a piece may change, and that is no loss.
      if (alignment_.cover(tensor).complete != trial.cover(tensor).complete) {
        balance.count(alignment_.has_own_result(tensor), trial.has_own_result(tensor));
      }
    }
    for (std::size_t output = 0; output < graph_.outputs.size(); ++output) {
      balance.count(output_matches(alignment_, output), output_matches(trial, output));
    }
    return balance;
  }

  // Whether a found layer that reads the tensor may have been fused with it. A piece that only
  // resembles the tensor may then be a step on the way.
  bool may_be_fused_away(int tensor) const {
    for (int layer = alignment_.producer(tensor) + 1; layer < std::ssize(graph_.operators);
         ++layer) {
      const driver::tflite::Operator& op = graph_.operators[layer];
      if (can_merge(alignment_.role(layer)) && std::ranges::count(op.inputs, tensor) > 0 &&
          !alignment_.cover(op.outputs[0]).empty()) {
        return true;
      }
    }
    return false;
  }

  bool turns_out_right(int tensor) {
    const auto is_right = [](const Suspect& one) { return one.exact && one.by_structure; };
    const auto found = std::ranges::find_if(suspects(tensor), is_right);
    if (found == suspects(tensor).end()) return false;
    alignment_.assume(tensor, found->cover);
    suspects_.clear();
    return true;
  }

  struct Choice {
    Suspect suspect;
    Alignment trial;
    bool proven = false;  // later layers agree with it
  };

  // Tries each suspect by giving its values to the reference. If later layers then agree, it is the
  // tensor; if they stop agreeing, it is not. If nothing changes, because the error dies out or the
  // next layer is wrong too, the suspect's own evidence decides.
  std::optional<Choice> choose(int tensor) {
    bool outputs_differ = false;
    for (std::size_t output = 0; output < graph_.outputs.size(); ++output) {
      outputs_differ = outputs_differ || !output_matches(alignment_, output);
    }
    const bool moves = alignment_.role(alignment_.producer(tensor)) <= LayerRole::Movement;
    std::optional<Choice> chosen;
    int trials = 0;
    for (const Suspect& suspect : suspects(tensor)) {
      const bool credible =
          suspect.by_structure || (suspect.by_values && !moves && !may_be_fused_away(tensor));
      if (!credible && !(outputs_differ && suspect.cover.complete)) continue;
      if (suspect.exact || has_better_rival(tensor, suspect)) continue;
      if (++trials > kMostTrials) break;
      Alignment trial = alignment_;
      trial.assume(tensor, suspect.cover);
      if (differs_as_output(trial, tensor)) continue;
      const Balance balance = weigh(trial, tensor);
      const bool proven = balance.gained > balance.lost;
      if (proven || (!chosen && credible && balance.lost == 0)) {
        chosen = Choice{suspect, std::move(trial), proven};
      }
      if (proven || (chosen && !outputs_differ)) break;
    }
    return chosen;
  }

  // Whether a later layer that may have been fused with the tensor is proven wrong.
  bool is_explained_later(int tensor) {
    for (int layer = alignment_.producer(tensor) + 1; layer < std::ssize(graph_.operators);
         ++layer) {
      const driver::tflite::Operator& op = graph_.operators[layer];
      if (!can_merge(alignment_.role(layer)) || std::ranges::count(op.inputs, tensor) == 0)
        continue;
      const int result = op.outputs[0];
      if (alignment_.cover(result).complete ||
          alignment_.lineage(result).missing.size() > kLongestRivalLineage) {
        continue;
      }
      const std::optional<Choice> choice = choose(result);
      if ((choice && choice->proven) || is_explained_later(result)) return true;
    }
    return false;
  }

  // A tensor that was never stored can resemble a later one, so likeness yields to proof.
  void examine(int tensor) {
    std::optional<Choice> chosen = choose(tensor);
    if (!chosen) return;
    if (!chosen->proven && !chosen->suspect.by_structure && is_explained_later(tensor)) return;
    accept(tensor, chosen->suspect, std::move(chosen->trial));
  }

  void accept(int tensor, const Suspect& suspect, Alignment trial) {
    Divergence divergence{tensor, layers_behind(tensor, suspect.cover, suspect.indirect),
                          alignment_.expected(tensor), trial.expected(tensor)};
    const std::int64_t element = first_differing_byte(divergence.expected, divergence.actual) /
                                 element_bytes(divergence.actual.type);
    divergence.piece = suspect.cover.piece_at(element, runs_.capture.pieces);
    for (int layer = alignment_.producer(tensor) + 1; layer < std::ssize(graph_.operators);
         ++layer) {
      const LayerRole role = alignment_.role(layer);
      if ((role == LayerRole::Clamp || role == LayerRole::Function) &&
          trial.cover(graph_.operators[layer].outputs[0]).shares_piece_with(suspect.cover)) {
        divergence.layers.push_back(layer);
      }
    }
    divergences_.push_back(std::move(divergence));
    alignment_ = std::move(trial);
    suspects_.clear();
  }

  // The tensor's operator, and the earlier ones that were not seen to be right on their own.
  std::vector<int> layers_behind(int tensor, const Cover& cover, bool indirect) const {
    if (alignment_.producer(tensor) < 0) return {};
    std::set<int> layers;
    for (std::vector<int> open = {tensor}; !open.empty();) {
      const int layer = alignment_.producer(open.back());
      open.pop_back();
      if (!layers.insert(layer).second) continue;
      for (const int input : graph_.operators[layer].inputs) {
        if (input == driver::tflite::kAbsentTensor || alignment_.producer(input) < 0) continue;
        const Cover& found = alignment_.cover(input);
        // A layer that only borrowed its pieces may have had wrong ones of its own.
        const bool doubtful = indirect && found.complete && !alignment_.has_own_result(input);
        const bool partial = !found.complete && (indirect || found.shares_piece_with(cover));
        if (found.empty() || doubtful || partial) open.push_back(input);
      }
    }
    std::vector<int> result(layers.begin(), layers.end());
    const auto reshapes = [&](int layer) { return alignment_.role(layer) == LayerRole::Reshape; };
    if (!std::ranges::all_of(result, reshapes)) std::erase_if(result, reshapes);
    return result;
  }

  // The last word: what the host read back is compared, whatever became of the pieces.
  void check_as_output(int tensor) {
    for (std::size_t output = 0; output < graph_.outputs.size(); ++output) {
      if (graph_.outputs[output] != tensor || output_matches(alignment_, output)) continue;
      Divergence divergence{tensor, layers_behind(tensor, {}, true), alignment_.expected(tensor),
                            alignment_.expected(tensor)};
      divergence.actual.bytes = runs_.capture.outputs[output].bytes;
      const std::int64_t byte = first_differing_byte(divergence.expected, divergence.actual);
      divergence.piece = runs_.capture.output_writers[output][byte];
      divergences_.push_back(std::move(divergence));
    }
  }

  const Runs& runs_;
  const driver::tflite::Graph& graph_;
  const DebugDatabase* database_;
  Alignment alignment_;
  std::map<int, std::vector<Suspect>> suspects_;  // by tensor, under the present alignment
  std::vector<Divergence> divergences_;
};

}  // namespace

Diagnosis diagnose(const Runs& runs, const DebugDatabase* database, std::size_t most_divergences) {
  return Diagnostician(runs, database).run(most_divergences);
}

}  // namespace npusim::conformance
