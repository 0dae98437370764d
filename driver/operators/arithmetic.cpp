#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <vector>

#include "driver/operators/terms.h"
#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"
#include "driver/tensor/selection.h"

namespace npusim::driver {
namespace {

// A number that meets a quantized tensor is this code times a scale.
constexpr std::int64_t kNumberCode = 1 << 20;

const Tensor* tensor_in(const Term& term) { return std::get_if<Tensor>(&term); }

bool is_plain(const Term& term) {
  const Tensor* tensor = tensor_in(term);
  return tensor != nullptr ? !tensor->quantizer() : std::holds_alternative<std::int64_t>(term);
}

Affine meaning_of(const Tensor& tensor) {
  const std::optional<Quantizer>& quantizer = tensor.quantizer();
  return quantizer ? Affine{quantizer->scale(), quantizer->zero_point()} : Affine();
}

DataType promoted(DataType a, DataType b) {
  if (a == DataType::Bool || a == b) return b;
  if (b == DataType::Bool) return a;
  return a == DataType::Int32 || b == DataType::Int32 ? DataType::Int32 : DataType::Int16;
}

// As in PyTorch, a number or a 0-dim tensor does not widen a tensor that has dimensions.
DataType result_type(const Term& a, const Term& b) {
  const auto rank = [](const Term& term) {
    const Tensor* tensor = tensor_in(term);
    return tensor == nullptr ? 0 : tensor->dim() == 0 ? 1 : 2;
  };
  if (rank(a) == rank(b)) return promoted(tensor_in(a)->dtype(), tensor_in(b)->dtype());
  const DataType leading = tensor_in(rank(a) > rank(b) ? a : b)->dtype();
  const Tensor* other = tensor_in(rank(a) > rank(b) ? b : a);
  if (leading != DataType::Bool) return leading;
  return other != nullptr ? other->dtype() : DataType::Int32;
}

Tensor run_kernel(const Tensor& a, Arithmetic operation, const Tensor& b, const Output& output) {
  const Tensor left =
      a.dtype() == b.dtype() || b.dtype() == DataType::Int32 ? a : a.to(DataType::Int32);
  if (operation == Arithmetic::Add) return add(left, b, output);
  return operation == Arithmetic::Sub ? sub(left, b, output) : mul(left, b, output);
}

Tensor wrapped_to(const Tensor& wide, DataType type) {
  return type == DataType::Bool ? holds(wide, Comparison::NotEqual, 0.0) : wide.to(type);
}

Tensor on_plain_integers(const Context& context, const Term& a, Arithmetic operation, const Term& b,
                         DataType type) {
  if (type == DataType::Bool && operation == Arithmetic::Sub) {
    refuse_call("bool tensors cannot be subtracted; compare them with != instead");
  }
  const auto widened = [&](const Term& term) {
    if (const Tensor* tensor = tensor_in(term)) return tensor->to(DataType::Int32);
    const std::int64_t number = std::get<std::int64_t>(term);
    if (number < INT32_MIN || number > INT32_MAX) refuse_call("{} does not fit int32", number);
    // Only the low bits reach a narrow result, and without the others nothing saturates.
    const bool narrow = type != DataType::Int32 && type != DataType::Bool;
    return number_tensor(context, narrow ? static_cast<std::int16_t>(number) : number);
  };
  const Tensor left = widened(a);
  return wrapped_to(run_kernel(left, operation, widened(b), {}), type);
}

// Exact: the codes stay, or are mirrored for a negative factor, and the scale takes the factor.
Tensor times_number(const Tensor& tensor, double factor) {
  const Tensor codes = as_numbers(tensor).with_quantizer(std::nullopt);
  const Affine old = meaning_of(tensor);
  if (factor == 0) {
    Tensor zeros = codes.empty_like().with_quantizer(Quantizer::per_tensor(old.scale, 0));
    zeros.fill_(0);
    return zeros;
  }
  const auto scale = static_cast<float>(old.scale * std::abs(factor));
  if (factor > 0) return codes.clone().with_quantizer(Quantizer::per_tensor(scale, old.zero_point));
  // 16 and 32 bits keep their zero point of 0, at the price of the lowest code.
  const std::int64_t mirror =
      element_bytes(codes.dtype()) == 1 ? min_value(codes.dtype()) + max_value(codes.dtype()) : 0;
  const Quantizer quantizer =
      Quantizer::per_tensor(scale, static_cast<int>(mirror - old.zero_point));
  return sub(number_tensor(codes.context(), mirror), codes, {.type = codes.dtype()})
      .with_quantizer(quantizer);
}

struct RealRange {
  double low = 0;
  double high = 0;
};

RealRange real_range(const Term& term) {
  const Tensor* tensor = tensor_in(term);
  if (tensor == nullptr) return {number_of(term), number_of(term)};
  const Affine meaning = meaning_of(*tensor);
  const auto real = [&](std::int64_t code) {
    return static_cast<double>(code - meaning.zero_point) * meaning.scale;
  };
  return {real(min_value(tensor->dtype())), real(max_value(tensor->dtype()))};
}

// The finest quantizer under which no result is clipped.
Quantizer covering_quantizer(RealRange a, Arithmetic operation, RealRange b, DataType type) {
  if (operation == Arithmetic::Sub) b = {-b.high, -b.low};
  const auto [low, high] =
      operation == Arithmetic::Mul
          ? std::minmax({0.0, a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high})
          : std::minmax({0.0, a.low + b.low, a.high + b.high});
  if (type == DataType::Int16) {
    return Quantizer::per_tensor(static_cast<float>(std::max(-low, high) / INT16_MAX), 0);
  }
  const double scale = (high - low) / UINT8_MAX;
  return Quantizer::per_tensor(static_cast<float>(scale),
                               static_cast<int>(min_value(type) + std::lround(-low / scale)));
}

Output chosen_output(const Term& a, Arithmetic operation, const Term& b) {
  const Tensor& first = *tensor_in(tensor_in(a) != nullptr ? a : b);
  const Tensor& last = *tensor_in(tensor_in(b) != nullptr ? b : a);
  const DataType type = promoted(first.dtype(), last.dtype());
  if (!first.quantizer() && !last.quantizer()) {
    const int fraction_bits = type == DataType::Int32 ? 8 : 12;
    return {Quantizer::per_tensor(std::ldexp(1.0F, -fraction_bits), 0), DataType::Int32};
  }
  if (type != DataType::Int32) {
    return {covering_quantizer(real_range(a), operation, real_range(b), type), type};
  }
  // An int32's range says nothing about its values, so its scale stays.
  const auto wide_scale = [](const Tensor& tensor) {
    return tensor.dtype() == DataType::Int32 ? meaning_of(tensor).scale : 0;
  };
  const float scale = operation == Arithmetic::Mul
                          ? meaning_of(first).scale * meaning_of(last).scale
                          : std::max(wide_scale(first), wide_scale(last));
  return {Quantizer::per_tensor(scale, 0), type};
}

Tensor on_real_values(const Context& context, const Term& a, Arithmetic operation, const Term& b,
                      const std::optional<Output>& wanted) {
  const Term& maybe_number = tensor_in(b) == nullptr ? b : a;
  if (tensor_in(maybe_number) == nullptr && !std::isfinite(number_of(maybe_number))) {
    refuse_call("a quantized tensor cannot hold a result with {}", number_of(maybe_number));
  }
  if (operation == Arithmetic::Div && (tensor_in(b) != nullptr || number_of(b) == 0)) {
    refuse_call("a divisor must be a number other than 0, as the NPU has no real division");
  }
  if (tensor_in(maybe_number) == nullptr &&
      (operation == Arithmetic::Mul || operation == Arithmetic::Div)) {
    const double number = number_of(maybe_number);
    const Tensor exact = times_number(*tensor_in(tensor_in(a) != nullptr ? a : b),
                                      operation == Arithmetic::Div ? 1 / number : number);
    return wanted ? identity(exact, *wanted) : exact;
  }
  const auto operand = [&](const Term& term) {
    if (const Tensor* tensor = tensor_in(term)) return as_numbers(*tensor);
    const double number = number_of(term);
    if (number == 0) return number_tensor(context, 0);
    return number_tensor(
        context, number < 0 ? -kNumberCode : kNumberCode,
        Quantizer::per_tensor(static_cast<float>(std::abs(number) / kNumberCode), 0));
  };
  const Output output = wanted ? *wanted : chosen_output(a, operation, b);
  const Tensor left = operand(a);
  return run_kernel(left, operation, operand(b), output);
}

}  // namespace

Tensor calculate(const Term& a, Arithmetic operation, const Term& b) {
  const Tensor* tensor = tensor_in(a) != nullptr ? tensor_in(a) : tensor_in(b);
  if (tensor == nullptr) refuse_call("calculate: one of the two terms must be a tensor");
  if (is_plain(a) && is_plain(b) && operation != Arithmetic::Div) {
    return on_plain_integers(tensor->context(), a, operation, b, result_type(a, b));
  }
  return on_real_values(tensor->context(), a, operation, b, std::nullopt);
}

void calculate_(const Tensor& a, Arithmetic operation, const Term& b) {
  check_writable("calculate_", a);
  const Tensor* other = tensor_in(b);
  if (other != nullptr && broadcast_shapes("calculate_", a.shape(), other->shape()) != a.shape()) {
    refuse_call("in place, shape {} must broadcast to {}", shape_string(other->shape()),
                shape_string(a.shape()));
  }
  if (a.quantizer()) {
    return a.copy_(on_real_values(a.context(), a, operation, b, Output{a.quantizer(), a.dtype()}));
  }
  if (!is_plain(b) || operation == Arithmetic::Div) {
    refuse_call("the result has fractions, which the plain integers of '{}' cannot hold in place",
                a.descriptor().name);
  }
  a.copy_(on_plain_integers(a.context(), a, operation, b, a.dtype()));
}

Tensor matrix_product(const Tensor& a, const Tensor& b) {
  const Tensor rows = a.dim() == 1 ? a.unsqueeze(0) : a;
  const Tensor columns = b.dim() == 1 ? b.unsqueeze(1) : b;
  Tensor product = matmul(as_numbers(rows), as_numbers(columns), {.type = DataType::Int32});
  if (a.dim() == 1) product = product.squeeze(-2);
  if (b.dim() == 1) product = product.squeeze(-1);
  if (a.quantizer() || b.quantizer()) return product;
  return wrapped_to(product.with_quantizer(std::nullopt), promoted(a.dtype(), b.dtype()));
}

void index_add_(const Tensor& tensor, const Indices& indices, const Tensor& values) {
  const Selection selection(tensor, indices);
  const Context context = tensor.context();
  check_writable("index_put_", tensor);
  if (channel_axis(tensor) != kNoChannelAxis) {
    refuse_call("index_put_: it accumulates under one scale only, but got {}", to_string(tensor));
  }
  CallBatch preparing(context);
  const Tensor lined_up = selection.line_up(preparing, values);
  preparing.run();
  // Round n adds the n-th value of every position, so that no round has one position twice.
  std::map<std::int64_t, std::size_t> visits;
  std::vector<std::vector<std::int64_t>> rounds;
  for (std::int64_t piece = 0; piece < std::ssize(selection.offsets()); ++piece) {
    const std::size_t round = visits[selection.offsets()[piece]]++;
    if (round == rounds.size()) rounds.emplace_back();
    rounds[round].push_back(piece);
  }
  for (const std::vector<std::int64_t>& pieces : rounds) {
    const Selection part = selection.subset(pieces);
    Indices which(selection.piece_dim());
    which.emplace_back(Array::from_integers(DataType::Int64, {std::ssize(pieces)}, pieces));
    CallBatch reading(context);
    const Tensor sums = part.gather(reading);
    reading.run();
    calculate_(sums, Arithmetic::Add, lined_up.index(which));
    CallBatch writing(context);
    part.scatter(writing, sums);
    writing.run();
  }
}

}  // namespace npusim::driver
