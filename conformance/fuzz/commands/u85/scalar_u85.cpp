#include "conformance/fuzz/commands/u85/scalar_u85.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace npusim::conformance::u85 {
namespace {

// Each mode is written as what it means, and not as the term that the hardware adds.
Wide rounded(Wide value, const Scaling& scaling) {
  const Wide product = value * scaling.multiplier;
  const Wide divisor = power_of_two(scaling.shift);
  const auto ties_up = [](Wide v, int shift) {
    return (2 * v + power_of_two(shift)) >> (shift + 1);
  };
  const auto ties_away = [](Wide v, Wide d) { return (2 * v + (v < 0 ? -d : d)) / (2 * d); };
  const int first = 31 - scaling.double_rounding_offset;
  switch (scaling.mode) {
    case Mode::DoubleSymmetric:
      if (scaling.shift <= first) break;
      return ties_away(ties_up(product, first), power_of_two(scaling.shift - first));
    case Mode::DoubleAsymmetric:
      if (scaling.shift <= first) break;
      return ties_up(ties_up(product, first), scaling.shift - first);
    case Mode::Symmetric:
      return ties_away(product, divisor);
    case Mode::ToZero:
      return product / divisor;
    case Mode::ToLower:
      return product >> scaling.shift;
    case Mode::Natural:
      break;
  }
  return ties_up(product, scaling.shift);
}

Wide operator_result(const Operation& op, Wide a, Wide b) {
  switch (op.kind) {
    case Kind::Abs:
      return a < 0 ? -a : a;
    case Kind::Clz: {
      int zeros = a < 0 ? 0 : 32;
      for (; a > 0; a /= 2) --zeros;
      return zeros;
    }
    case Kind::Not:
      return ~a;
    case Kind::Mul:
      return a * b;
    case Kind::Add:
      return a + b;
    case Kind::Sub:
      return a - b;
    case Kind::Min:
      return std::min(a, b);
    case Kind::Max:
      return std::max(a, b);
    case Kind::Shr:
      return rounded(a, {.shift = static_cast<int>(b), .mode = op.ofm.scaling.mode});
    case Kind::Shl:
      return a * power_of_two(static_cast<int>(b));
    case Kind::Lsr:
      return (a & (power_of_two(8 * element_bytes(op.ifm.map.type)) - 1)) >> static_cast<int>(b);
    case Kind::Div:
      return a / b;
    case Kind::Eq:
      return a == b ? -1 : 0;
    case Kind::Ne:
      return a != b ? -1 : 0;
    case Kind::Ge:
      return a >= b ? -1 : 0;
    case Kind::Gt:
      return a > b ? -1 : 0;
    case Kind::And:
      return a & b;
    case Kind::Or:
      return a | b;
    case Kind::Xor:
      return a ^ b;
    case Kind::AndNot:
      return a & ~b;
    default:
      return a;
  }
}

// A pool's own result from the taps that are not padding, if it has one.
std::optional<Wide> pooled(Kind kind, const std::vector<std::int64_t>& taps) {
  if (taps.empty()) return std::nullopt;
  if (kind == Kind::MaxPool) return std::ranges::max(taps);
  if (kind == Kind::MinPool) return std::ranges::min(taps);
  if (kind == Kind::ArgMax) return (std::ranges::max_element(taps) - taps.begin()) * 65536;
  Wide sum = 0;
  for (const std::int64_t tap : taps) sum += tap;
  if (kind != Kind::AveragePool) return sum;
  const Wide count = std::ssize(taps);
  return (2 * sum + (sum < 0 ? -count : count)) / (2 * count);
}

// The two inputs that an output lies between, and the weight of the second.
struct Neighbours {
  int first = 0;
  int second = 0;
  int fraction = 0;
};

Neighbours neighbours(const ResizeAxis& axis, int output, int size) {
  const int position = output * axis.step + axis.offset;
  const int whole = (position + axis.n) / axis.n - 1;  // the offset is at least -n
  return {std::clamp(whole, 0, size - 1), std::clamp(whole + 1, 0, size - 1),
          position - whole * axis.n};
}

template <typename Visit>
void for_each_element(const Shape3& shape, const Visit& visit) {
  for (int y = 0; y < shape.height; ++y) {
    for (int x = 0; x < shape.width; ++x) {
      for (int c = 0; c < shape.depth; ++c) visit(y, x, c);
    }
  }
}

}  // namespace

class ScalarU85::Values {
 public:
  Values(const Shape3& shape, std::vector<std::int64_t> values)
      : shape_(shape), values_(std::move(values)) {}

  // The channels of the pixel with this row-major index.
  const std::int64_t* pixel(std::int64_t index) const { return &values_.at(index * shape_.depth); }
  std::int64_t operator()(int y, int x, int c) const {
    return pixel(std::int64_t{y % shape_.height} * shape_.width +
                 x % shape_.width)[c % shape_.depth];
  }

 private:
  Shape3 shape_;
  std::vector<std::int64_t> values_;
};

std::array<int, 3> transposed(int transpose, const std::array<int, 3>& yxc) {
  const auto [y, x, c] = yxc;
  switch (transpose) {
    case 1:
      return {x, y, c};
    case 2:
      return {y, c, x};
    case 3:
      return {x, c, y};
    case 6:
      return {c, y, x};
    case 7:
      return {c, x, y};
    default:
      return yxc;
  }
}

ScalarU85::Values ScalarU85::values_of(const Operand& operand) const {
  const FeatureMap& map = operand.map;
  if (operand.storage == Storage::None) return {{}, {operand.scalar - map.zero_point}};
  if (operand.storage == Storage::Memory) return {map.shape, memory_.centred(map)};
  std::vector<std::int64_t> values = chain_buffers_.at(map.region.index);
  for (std::int64_t& value : values) value -= map.zero_point;
  return {map.shape, std::move(values)};
}

std::vector<Wide> ScalarU85::accumulated(const Operation& op) const {
  const Values input = values_of(op.ifm);
  const Values second = op.has_ifm2() ? values_of(op.ifm2) : Values({}, {0});
  const PlainWeights& weights = op.weights.at(round_);
  const int depth = op.ifm.map.shape.depth;
  const std::int64_t taps_in_all = op.window.taps_y() * op.window.taps_x();
  std::vector<Wide> sums;
  std::vector<WindowTap> taps;
  std::vector<std::int64_t> terms;
  for_each_element(op.shape, [&](int y, int x, int c) {
    if (c == 0) taps = window_taps_at(op.window, op.shape, op.ifm.map.shape.width, y, x);
    terms.clear();
    for (const auto& [tap, pixel] : taps) {
      if (!pixel || op.kind == Kind::NonePool) continue;
      const std::int64_t* values = input.pixel(*pixel);
      std::int64_t term = sums_channels(op.kind) ? 0 : values[c];
      if (op.kind == Kind::Depthwise) term *= weights[c * taps_in_all + tap];
      for (int i = 0; sums_channels(op.kind) && i < depth; ++i) {
        term += values[i] * (op.kind == Kind::Conv ? weights[(c * taps_in_all + tap) * depth + i]
                             : op.kind == Kind::MatrixProduct ? second.pixel(c)[i]
                                                              : 1);
      }
      terms.push_back(term);
    }
    const std::optional<Wide> own = pooled(op.kind, terms);
    if (op.start == Start::Reset) return sums.push_back(own.value_or(0));
    const Wide start = op.start == Start::Keep ? kept_.at(sums.size()) : second(y, x, c);
    sums.push_back(op.kind == Kind::MaxPool ? std::max(start, own.value_or(start))
                                            : start + own.value_or(0));
  });
  return sums;
}

std::vector<Wide> ScalarU85::resized(const Operation& op) const {
  const Values input = values_of(op.ifm);
  const int n_y = op.resize_y.n;
  const int n_x = op.resize_x.n;
  std::vector<Wide> values;
  for_each_element(op.shape, [&](int y, int x, int c) {
    const Neighbours rows = neighbours(op.resize_y, y, op.ifm.map.shape.height);
    const Neighbours columns = neighbours(op.resize_x, x, op.ifm.map.shape.width);
    const auto across = [&](int row) {
      return input(row, columns.first, c) * (n_x - columns.fraction) +
             input(row, columns.second, c) * columns.fraction;
    };
    const Wide value =
        op.kind == Kind::Bilinear
            ? across(rows.first) * (n_y - rows.fraction) + across(rows.second) * rows.fraction
            : input(2 * rows.fraction >= n_y ? rows.second : rows.first,
                    2 * columns.fraction >= n_x ? columns.second : columns.first, c);
    values.push_back(value * 65536);
  });
  return values;
}

std::vector<Wide> ScalarU85::combined(const Operation& op) const {
  const Values first = values_of(op.ifm);
  const Values second = op.has_ifm2() ? values_of(op.ifm2) : Values({}, {0});
  std::vector<Wide> values;
  for_each_element(op.shape, [&](int y, int x, int c) {
    const std::int64_t a = first(y, x, c);
    const bool on_slope = op.kind == Kind::LeakyRelu && a < 0;
    values.push_back(operator_result(op, rounded(a, (on_slope ? op.ifm2 : op.ifm).scaling),
                                     rounded(second(y, x, c), op.ifm2.scaling)));
  });
  return values;
}

std::vector<Wide> ScalarU85::results(const Operation& op) const {
  if (accumulates(op.kind)) return accumulated(op);
  return resizes(op.kind) ? resized(op) : combined(op);
}

Wide ScalarU85::scaled(const Operation& op, Wide result, int channel) {
  if (op.kind == Kind::AveragePool) return result;
  Scaling scaling = op.ofm.scaling;
  if (op.kind == Kind::Mul && element_bytes(op.ifm.map.type) == 4) scaling.multiplier = 1;
  if (op.records.bytes != 0) {
    const std::vector<std::uint8_t>& bytes = memory_.region(op.records.region.index);
    const std::int64_t at =
        static_cast<std::int64_t>(op.records.offset) + std::int64_t{10} * channel;
    const int bias_bytes = op.accumulator_bits / 8;
    result += read_bytes(bytes, at, bias_bytes, true);
    scaling.multiplier =
        static_cast<std::uint32_t>(read_bytes(bytes, at + bias_bytes, 8 - bias_bytes, false));
    scaling.shift = bytes.at(at + 8) & 63;
  }
  const Wide value = rounded(result, scaling);
  const Wide code = value + op.ofm.map.zero_point;
  if (value != 0 && (!op.clamps || (code > op.min && code < op.max))) {
    corners_.see_shift(scaling.shift, value < 0);
  }
  return value;
}

Wide ScalarU85::activated(const Operation& op, Wide value) const {
  const auto clamped = [&](Wide v) { return op.clamps ? std::clamp<Wide>(v, op.min, op.max) : v; };
  value += op.ofm.map.zero_point;
  if (op.table == nullptr) return clamped(value);

  const auto entry = [&](Wide index, int bytes) -> Wide {
    const std::int64_t first = std::int64_t{op.table_number} * op.table->bytes;
    return read_bytes(tables_, first + static_cast<std::int64_t>(index) * bytes, bytes, true);
  };
  // The line of a pair, in units of 2^-bits.
  const auto on_line = [&](Wide pair, Wide fraction, int bits) {
    return entry(2 * pair, 2) * power_of_two(bits) + entry(2 * pair + 1, 2) * fraction;
  };
  if (op.has_curve()) {
    const int bits = op.table->function == kTanh ? 8 : 9;
    const int negative = value < 0 ? 1 : 0;
    const Wide reach = 256 * power_of_two(bits);
    const Wide u = std::clamp(value - negative, -reach, reach - 1) + reach;
    const Wide t = on_line(u >> bits, u % power_of_two(bits) + negative, bits) - negative;
    return clamped(bits == 8 ? (t + 128) >> 8 : (t + power_of_two(24) + 512) >> 10);
  }
  const Wide index = clamped(value) - min_value(op.table->index);
  if (op.table->index != DataType::Int16) return entry(index, element_bytes(op.table->result));
  const Wide fine = on_line(index / 128, index % 128, 7);
  return op.table->result == DataType::Int32 ? fine : (fine + 64) >> 7;
}

void ScalarU85::finish(const Operation& op, const std::vector<Wide>& results) {
  if (op.ofm.storage == Storage::None) {
    kept_ = results;
    return;
  }
  const FeatureMap& map = op.ofm.map;
  const int bits = 8 * element_bytes(map.type);
  std::vector<std::int64_t> codes;
  for_each_element(op.shape, [&](int y, int x, int c) {
    const Wide result = results.at(codes.size());
    if (accumulates(op.kind)) corners_.see_sum(static_cast<std::int64_t>(result));
    const Wide code = low_bits(activated(op, scaled(op, result, c)), bits);
    codes.push_back(static_cast<std::int64_t>(
        code < 0 && !is_signed(map.type) ? code + power_of_two(bits) : code));
    if (op.ofm.storage == Storage::Chain) return;
    const auto [row, column, channel] =
        transposed(op.transpose, {op.reverse == 1 ? op.shape.height - 1 - y : y,
                                  op.reverse == 2 ? op.shape.width - 1 - x : x,
                                  op.reverse == 3 ? op.shape.depth - 1 - c : c});
    memory_.store(map, row, column, channel, codes.back());
  });
  flag_ = (codes.back() & 1) != 0;
  if (op.ofm.storage == Storage::Chain) chain_buffers_.at(map.region.index) = std::move(codes);
}

void ScalarU85::copy(const Transfer& dma) {
  for (std::int64_t run = 0; run < std::int64_t{dma.planes} * dma.rows; ++run) {
    const auto at = [&](const TransferSide& side, std::int64_t byte) -> std::uint8_t& {
      const std::int64_t row = side.indexed ? read_bytes(memory_.region(dma.indices.region),
                                                         dma.indices.offset + 4 * run, 4, true)
                                            : run % dma.rows;
      return (side.region == kTableRegion ? tables_ : memory_.region(side.region))
          .at(side.offset + row * side.row_stride + run / dma.rows * side.plane_stride + byte);
    };
    for (std::int64_t byte = 0; byte < dma.bytes; ++byte) {
      at(dma.destination, byte) = at(dma.source, byte);
    }
  }
}

void ScalarU85::run(const std::vector<Step>& steps) {
  for (std::size_t next = 0; next < steps.size();) {
    const Step& step = steps[next++];
    if (const auto* op = std::get_if<Operation>(&step)) finish(*op, results(*op));
    if (const auto* dma = std::get_if<Transfer>(&step)) copy(*dma);
    if (const auto* branch = std::get_if<Branch>(&step)) {
      if (branch->conditional) decisions_.at(flag_) = true;
      if (!branch->conditional || flag_) next = branch->target;
    }
  }
}

}  // namespace npusim::conformance::u85
