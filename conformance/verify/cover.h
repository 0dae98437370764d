// Fits pieces into a source tensor. No command says which part of which tensor it computes, so a
// piece goes where its values are, or else where its address or the pieces before it suggest.
#pragma once

#include <npusim/model/array.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "conformance/verify/capture.h"

namespace npusim::conformance {

// Element (y, x, c) of the piece is element base + y * stride_y + x * stride_x + c of the tensor.
struct Fit {
  int piece = 0;
  std::int64_t base = 0;
  std::int64_t stride_y = 0;
  std::int64_t stride_x = 0;

  bool operator==(const Fit&) const = default;
};

// Pieces that do not overlap. A compiler may leave out rows that nothing reads.
struct Cover {
  std::vector<Fit> fits;
  bool complete = false;

  bool empty() const { return fits.empty(); }
  bool holds(int piece) const;
  bool shares_piece_with(const Cover& other) const;
  // The tensor as the device has it. Elements that no piece covers keep their values.
  Array paint(Array tensor, std::span<const Piece> pieces) const;
  // The piece that covers an element, or -1.
  int piece_at(std::int64_t index, std::span<const Piece> pieces) const;
  // 1 where a piece covers the element.
  std::vector<std::uint8_t> mask(std::int64_t elements, std::span<const Piece> pieces) const;
};

// Whether equal values could be chance: a dead layer's are all alike.
bool is_featureless(const Array& values);

class CoverBuilder {
 public:
  // `storage` is the memory that the tensor is thought to span, if any.
  CoverBuilder(const Array& tensor, std::span<const Piece> pieces, ByteRange storage = {});

  // Each adds the piece and returns true, if it finds a free place. The first two want every value
  // to be equal.
  bool add_where_likely(int piece);
  bool add_anywhere(int piece);
  bool add_despite_values(int piece);

  const Cover& cover() const { return cover_; }

 private:
  bool accepts(int piece) const;
  std::vector<Fit> layouts(int piece) const;
  std::optional<std::int64_t> corner_by_address(const FeatureMap& map) const;
  std::vector<Fit> likely_places(int piece) const;
  bool is_free(const Fit& fit, bool must_be_equal);
  std::int64_t count_equal(const Fit& fit) const;
  void add(const Fit& fit);

  const Array& tensor_;
  std::span<const Piece> pieces_;
  ByteRange storage_;
  std::int64_t width_;  // the tensor's last two sizes
  std::int64_t depth_;
  Cover cover_;
  std::vector<std::uint8_t> taken_;
  std::int64_t first_free_ = 0;
  std::int64_t search_steps_left_;
};

// How alike two tensors are where the mask is set.
struct Likeness {
  double agreement = 0;    // the share of equal values beyond chance, from 0 to 1
  double correlation = 0;  // from 0 to 1
  std::int64_t elements = 0;

  static Likeness between(const Array& a, const Array& b, std::span<const std::uint8_t> mask);
};

}  // namespace npusim::conformance
