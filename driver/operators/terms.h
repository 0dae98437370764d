#pragma once

#include <npusim/driver/context.h>
#include <npusim/driver/operators.h>

#include <cstdint>
#include <optional>
#include <utility>
#include <variant>

namespace npusim::driver {

// Kernels take no bool.
inline Tensor as_numbers(const Tensor& tensor) {
  return tensor.dtype() == DataType::Bool ? tensor.to(DataType::UInt8) : tensor;
}

// Of a term that is no tensor.
inline double number_of(const Term& term) {
  const auto* integer = std::get_if<std::int64_t>(&term);
  return integer != nullptr ? static_cast<double>(*integer) : std::get<double>(term);
}

// An int32 tensor without dimensions. The device fills it, so that a graph can hold it.
inline Tensor number_tensor(const Context& context, std::int64_t code,
                            std::optional<Quantizer> quantizer = {}) {
  Tensor tensor = context.empty({}, DataType::Int32, std::move(quantizer), "number");
  tensor.fill_(code);
  return tensor;
}

}  // namespace npusim::driver
