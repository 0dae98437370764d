#include "conformance/verify/cover.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "model/base/strides.h"

namespace npusim::conformance {
namespace {

// Calls visit(first element in the piece, first in the tensor) for each pixel, until one is false.
template <typename Visit>
bool all_pixels(const Fit& fit, const Shape3& shape, const Visit& visit) {
  std::int64_t from = 0;
  for (int y = 0; y < shape.height; ++y) {
    for (int x = 0; x < shape.width; ++x, from += shape.depth) {
      if (!visit(from, fit.base + y * fit.stride_y + x * fit.stride_x)) return false;
    }
  }
  return true;
}

bool same_elements(const Array& a, std::int64_t i, const Array& b, std::int64_t j,
                   std::int64_t count = 1) {
  const int size = element_bytes(a.type);
  const std::uint8_t* left = &a.bytes[i * size];
  const std::uint8_t* right = &b.bytes[j * size];
  return *left == *right && std::memcmp(left, right, count * size) == 0;
}

std::array<StridedAxis, 2> axes_of(const Fit& fit, const Shape3& shape) {
  return {{{fit.stride_y, shape.height}, {fit.stride_x, shape.width}}};
}

// How far below and above its base a fit reaches, as strides may be negative.
std::int64_t reach_below(const Fit& fit, const Shape3& shape) {
  return -reach_of(axes_of(fit, shape), {0, shape.depth}).value().begin;
}

std::int64_t reach_above(const Fit& fit, const Shape3& shape) {
  return reach_of(axes_of(fit, shape), {0, shape.depth}).value().end;
}

bool overlaps_itself(const Fit& fit, const Shape3& shape) {
  std::array axes = axes_of(fit, shape);
  return !strides_nest(axes, shape.depth);
}

}  // namespace

bool Cover::holds(int piece) const {
  return std::ranges::find(fits, piece, &Fit::piece) != fits.end();
}

bool Cover::shares_piece_with(const Cover& other) const {
  return std::ranges::any_of(fits, [&](const Fit& fit) { return other.holds(fit.piece); });
}

Array Cover::paint(Array tensor, std::span<const Piece> pieces) const {
  const int size = element_bytes(tensor.type);
  for (const Fit& fit : fits) {
    const Shape3 shape = pieces[fit.piece].shape();
    all_pixels(fit, shape, [&](std::int64_t from, std::int64_t to) {
      std::copy_n(&pieces[fit.piece].values.bytes[from * size], shape.depth * size,
                  &tensor.bytes[to * size]);
      return true;
    });
  }
  return tensor;
}

int Cover::piece_at(std::int64_t index, std::span<const Piece> pieces) const {
  for (const Fit& fit : fits) {
    const Shape3 shape = pieces[fit.piece].shape();
    const auto misses = [&](std::int64_t, std::int64_t to) {
      return index < to || index >= to + shape.depth;
    };
    if (!all_pixels(fit, shape, misses)) return fit.piece;
  }
  return -1;
}

std::vector<std::uint8_t> Cover::mask(std::int64_t elements, std::span<const Piece> pieces) const {
  std::vector<std::uint8_t> covered(elements);
  for (const Fit& fit : fits) {
    const Shape3 shape = pieces[fit.piece].shape();
    all_pixels(fit, shape, [&](std::int64_t, std::int64_t to) {
      std::fill_n(&covered[to], shape.depth, 1);
      return true;
    });
  }
  return covered;
}

bool is_featureless(const Array& values) {
  constexpr int kEnoughChanges = 12;
  int changes = 0;
  for (std::int64_t i = 1, count = values.size(); i < count && changes < kEnoughChanges; ++i) {
    changes += same_elements(values, i, values, i - 1) ? 0 : 1;
  }
  return changes < kEnoughChanges;
}

CoverBuilder::CoverBuilder(const Array& tensor, std::span<const Piece> pieces, ByteRange storage)
    : tensor_(tensor),
      pieces_(pieces),
      storage_(storage),
      width_(tensor.shape.size() < 2 ? 1 : tensor.shape.end()[-2]),
      depth_(tensor.shape.empty() ? 1 : tensor.shape.back()),
      taken_(tensor.size()),
      search_steps_left_(32 * tensor.size() + (1 << 20)) {}

bool CoverBuilder::accepts(int piece) const {
  const Array& values = pieces_[piece].values;
  return !cover_.complete && element_bytes(values.type) == element_bytes(tensor_.type) &&
         !values.bytes.empty() && values.size() <= tensor_.size();
}

// The strides that the piece may have in the tensor, likeliest first.
std::vector<Fit> CoverBuilder::layouts(int piece) const {
  const Shape3 shape = pieces_[piece].shape();
  std::vector<Fit> found;
  const auto offer = [&](std::int64_t stride_y, std::int64_t stride_x) {
    const Fit fit = {piece, 0, shape.height > 1 ? stride_y : 0, shape.width > 1 ? stride_x : 0};
    if (reach_below(fit, shape) + reach_above(fit, shape) <= tensor_.size() &&
        !overlaps_itself(fit, shape) && std::ranges::count(found, fit) == 0) {
      found.push_back(fit);
    }
  };
  if (shape.width <= width_) offer(width_ * depth_, depth_);
  if (const auto& op = pieces_[piece].operation) {
    // The compiler may see the tensor in another shape, and then its strides tell which.
    const FeatureMap& map = op->ofm;
    const int size = element_bytes(map.type);
    if (map.layout == Layout::Nhwc) {
      offer(map.stride_y / size, map.stride_x / size);
    } else {
      offer(map.stride_c / (kBrickDepth * size) * depth_, depth_);
    }
  }
  offer(shape.width * depth_, depth_);
  offer(std::int64_t{shape.width} * shape.depth, shape.depth);
  return found;
}

// The element that the map starts at.
std::optional<std::int64_t> CoverBuilder::corner_by_address(const FeatureMap& map) const {
  const auto distance = static_cast<std::int64_t>(map.address(0, 0, 0) - storage_.begin);
  const int size = element_bytes(map.type);
  const bool bricks = map.layout == Layout::Nhcwb16;
  if (storage_.empty() || distance < 0 || map.stride_y < 0 || map.stride_x < 0) return std::nullopt;
  if (!bricks && storage_.size() <= tensor_.bytes.size()) return distance / size;

  // In bricks, or as a part of a concatenation.
  if (map.stride_y == 0 || map.stride_x == 0 || (bricks && map.stride_c <= 0)) return std::nullopt;
  const std::int64_t y = distance / map.stride_y;
  const std::int64_t in_row = distance % map.stride_y;
  const std::int64_t in_brick = bricks ? in_row % map.stride_c : in_row;
  const std::int64_t x = in_brick / map.stride_x;
  const std::int64_t c =
      in_brick % map.stride_x / size + (bricks ? in_row / map.stride_c * kBrickDepth : 0);
  if (y >= tensor_.size() || x + map.shape.width > width_ || c + map.shape.depth > depth_) {
    return std::nullopt;
  }
  return (y * width_ + x) * depth_ + c;
}

// Addresses wrap in a rolling buffer. There stripes come in order: at the first free element, or
// against the last piece.
std::vector<Fit> CoverBuilder::likely_places(int piece) const {
  const std::optional<KernelOperation>& op = pieces_[piece].operation;
  std::vector<std::int64_t> corners;
  if (const auto corner = op ? corner_by_address(op->ofm) : std::nullopt)
    corners.push_back(*corner);
  corners.push_back(first_free_);
  if (!cover_.empty()) {
    const Fit& last = cover_.fits.back();
    const Shape3 shape = pieces_[last.piece].shape();
    for (const std::int64_t step :
         {std::int64_t{shape.depth}, last.stride_x * shape.width, last.stride_y * shape.height}) {
      if (step > 0 && last.base + step != first_free_) corners.push_back(last.base + step);
    }
  }
  std::vector<Fit> places;
  for (Fit fit : layouts(piece)) {
    for (const std::int64_t corner : corners) {
      fit.base = corner + reach_below(fit, pieces_[piece].shape());
      places.push_back(fit);
    }
  }
  return places;
}

bool CoverBuilder::is_free(const Fit& fit, bool must_be_equal) {
  const Piece& piece = pieces_[fit.piece];
  const Shape3 shape = piece.shape();
  if (fit.base + reach_above(fit, shape) > std::ssize(taken_)) return false;
  return all_pixels(fit, shape, [&](std::int64_t from, std::int64_t to) {
    --search_steps_left_;
    return (!must_be_equal || same_elements(piece.values, from, tensor_, to, shape.depth)) &&
           std::memchr(&taken_[to], 1, shape.depth) == nullptr;
  });
}

std::int64_t CoverBuilder::count_equal(const Fit& fit) const {
  const Piece& piece = pieces_[fit.piece];
  const Shape3 shape = piece.shape();
  std::int64_t equal = 0;
  all_pixels(fit, shape, [&](std::int64_t from, std::int64_t to) {
    for (int c = 0; c < shape.depth; ++c) {
      equal += same_elements(piece.values, from + c, tensor_, to + c) ? 1 : 0;
    }
    return true;
  });
  return equal;
}

void CoverBuilder::add(const Fit& fit) {
  const Shape3 shape = pieces_[fit.piece].shape();
  all_pixels(fit, shape, [&](std::int64_t, std::int64_t to) {
    std::fill_n(&taken_[to], shape.depth, 1);
    return true;
  });
  first_free_ = std::find(taken_.begin() + first_free_, taken_.end(), 0) - taken_.begin();
  cover_.fits.push_back(fit);
  cover_.complete = first_free_ == std::ssize(taken_);
}

bool CoverBuilder::add_where_likely(int piece) {
  if (!accepts(piece)) return false;
  for (const Fit& fit : likely_places(piece)) {
    if (!is_free(fit, true)) continue;
    add(fit);
    return true;
  }
  return false;
}

bool CoverBuilder::add_anywhere(int piece) {
  if (!accepts(piece)) return false;
  const Shape3 shape = pieces_[piece].shape();
  const Array& values = pieces_[piece].values;
  for (Fit fit : layouts(piece)) {
    const std::int64_t last = tensor_.size() - reach_above(fit, shape);
    for (fit.base = first_free_ + reach_below(fit, shape); fit.base <= last; ++fit.base) {
      if (--search_steps_left_ < 0) return false;
      if (!same_elements(values, 0, tensor_, fit.base) || !is_free(fit, true)) continue;
      add(fit);
      return true;
    }
  }
  return false;
}

bool CoverBuilder::add_despite_values(int piece) {
  if (!accepts(piece)) return false;
  std::optional<Fit> best;
  std::int64_t most_equal = 0;
  for (const Fit& fit : likely_places(piece)) {
    if (!is_free(fit, false)) continue;
    // A less likely place must win clearly: by halving the differences.
    const std::int64_t equal = count_equal(fit);
    if (best && 2 * equal <= most_equal + pieces_[piece].values.size()) continue;
    best = fit;
    if (is_featureless(pieces_[piece].values)) break;
    most_equal = equal;
  }
  if (best) add(*best);
  return best.has_value();
}

Likeness Likeness::between(const Array& a, const Array& b, std::span<const std::uint8_t> mask) {
  std::vector<std::int64_t> covered;
  for (std::int64_t i = 0; i < std::ssize(mask); ++i) {
    if (mask[i] != 0) covered.push_back(i);
  }
  const auto count = static_cast<double>(covered.size());
  double equal = 0, by_chance = 0, sum_a = 0, sum_b = 0, squares_a = 0, squares_b = 0, products = 0;
  for (std::size_t k = 0; k < covered.size(); ++k) {
    const double x = a.real(covered[k]);
    const double y = b.real(covered[k]);
    equal += x == y ? 1 : 0;
    // Chance is how often a value equals that of an unrelated element.
    by_chance += x == b.real(covered[(k * 7919 + covered.size() / 2) % covered.size()]) ? 1 : 0;
    sum_a += x;
    sum_b += y;
    squares_a += x * x;
    squares_b += y * y;
    products += x * y;
  }
  const double spread = (count * squares_a - sum_a * sum_a) * (count * squares_b - sum_b * sum_b);
  const double correlation =
      spread > 0 ? (count * products - sum_a * sum_b) / std::sqrt(spread) : 0;
  return {equal > by_chance ? (equal - by_chance) / (count - by_chance) : 0,
          correlation > 0 ? correlation : 0, std::ssize(covered)};
}

}  // namespace npusim::conformance
