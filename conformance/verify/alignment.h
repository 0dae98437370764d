// Finds each source tensor among the pieces that the device wrote, by exact values and data flow.
#pragma once

#include <npusim/driver/tflite.h>

#include <functional>
#include <memory>
#include <set>
#include <vector>

#include "conformance/sources/tflite/interpreter.h"
#include "conformance/verify/capture.h"
#include "conformance/verify/cover.h"
#include "conformance/verify/layer_role.h"

namespace npusim::conformance {

// Both sides after one run on the same inputs.
struct Runs {
  const driver::tflite::Graph& graph;
  const Interpreter& reference;
  const driver::Model& compiled;
  const Capture& capture;

  const Language& language() const { return language_of(graph); }
};

// The way back from a tensor to the nearest ones that have been found.
struct Lineage {
  std::vector<int> layers;   // operators whose results are not wholly found, and the tensor's own
  std::vector<int> missing;  // those of which nothing is found, and the tensor's own
  std::vector<int> anchors;  // the found tensors that they read
};

// A piece that may belong to a tensor, and what lies between it and the anchors.
struct Prospect {
  int piece = 0;
  int hops = 0;           // pieces that belong to no tensor
  int computations = 0;   // those that are not copy-like
  int convolutions = 0;   // those with weights, and the piece itself
  bool borrowed = false;  // it belongs to an anchor
};

// A value: copy it to try an assumption.
class Alignment {
 public:
  explicit Alignment(const Runs& runs);

  // What the reference computes from the assumptions so far.
  const Array& expected(int tensor) const;
  const Cover& cover(int tensor) const { return covers_[tensor]; }
  // Whether the tensor is wholly found, and some piece of it belongs to no earlier tensor.
  bool has_own_result(int tensor) const;
  int producer(int tensor) const { return producers_[tensor]; }  // or -1
  LayerRole role(int layer) const { return roles_[layer]; }

  Lineage lineage(int tensor) const;
  // The pieces that descend from the anchors and belong to no other tensor, in order.
  std::vector<Prospect> prospects(int tensor, const Lineage& lineage) const;
  // Whether the lineage holds at most one layer that needs operations of its own.
  bool is_short(const Lineage& lineage) const;

  // Takes the pieces to be the tensor, gives their values to the later layers of the reference, and
  // finds those layers again.
  void assume(int tensor, Cover cover);

 private:
  // The data flow between the pieces, by piece.
  struct Links {
    std::vector<std::vector<int>> readers;
    std::vector<std::vector<int>> twins;  // of a first twin, unless it is featureless
    std::vector<int> roots;               // the pieces that read none
  };

  std::set<int> anchor_pieces(const Lineage& lineage) const;
  // Ends when `visit` returns false.
  void visit_prospects(int tensor, const Lineage& lineage,
                       const std::function<bool(const Prospect&)>& visit) const;
  void set_cover(int tensor, Cover cover);
  void find_layer(int layer);
  Cover find_exactly(int tensor, const Lineage& lineage, bool may_borrow) const;
  bool reevaluate(int layer);

  const Runs* runs_;
  std::shared_ptr<const Links> links_;
  std::vector<int> producers_;
  std::vector<LayerRole> roles_;
  std::vector<std::shared_ptr<const Array>> changed_;  // by tensor; null for the reference's own
  std::vector<Cover> covers_;
  std::vector<int> owners_;  // by piece: the first tensor that it belongs to, or -1
};

}  // namespace npusim::conformance
