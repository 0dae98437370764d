#include "conformance/sources/executorch/call.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace npusim::conformance::executorch {
namespace {

using Argument = driver::tflite::Argument;

[[noreturn]] void refuse_argument(std::size_t position, std::string_view wanted) {
  throw reference::Refusal(fmt::format("argument {} must be {}", position, wanted));
}

}  // namespace

std::span<const Argument::Value> Call::values(std::size_t position) const {
  if (position >= op_.arguments.size()) return {};
  return op_.arguments[position].values;
}

bool Call::is_none(std::size_t position) const {
  return position >= op_.arguments.size() ||
         (!op_.arguments[position].is_list &&
          std::holds_alternative<std::monostate>(values(position)[0]));
}

Array Call::as_array(const Argument::Value& value) const {
  if (const auto* input = std::get_if<Argument::Input>(&value)) return *inputs_[input->index];
  if (const auto* number = std::get_if<double>(&value)) {
    Array array = Array::zeros(DataType::Float64, {});
    store_real(array, 0, *number);
    return array;
  }
  const auto* whole = std::get_if<std::int64_t>(&value);
  const auto* truth = std::get_if<bool>(&value);
  require(whole != nullptr || truth != nullptr, "an argument must be a number or a tensor");
  Array array = Array::zeros(whole != nullptr ? DataType::Int64 : DataType::Bool, {});
  array.set_integer(0, whole != nullptr ? *whole : *truth);
  return array;
}

std::vector<const Array*> Call::tensors(std::size_t position) const {
  std::vector<const Array*> found;
  for (const Argument::Value& value : values(position)) {
    const auto* input = std::get_if<Argument::Input>(&value);
    found.push_back(input == nullptr ? nullptr : inputs_[input->index]);
  }
  return found;
}

const Array& Call::tensor(std::size_t position) const {
  const std::vector<const Array*> found = tensors(position);
  if (found.size() != 1 || found[0] == nullptr) refuse_argument(position, "a tensor");
  return *found[0];
}

Array Call::operand(std::size_t position) const {
  if (values(position).size() != 1) refuse_argument(position, "a tensor or a number");
  return as_array(values(position)[0]);
}

std::int64_t Call::integer(std::size_t position) const {
  const Shape found = integers(position);
  if (found.size() != 1) refuse_argument(position, "an integer");
  return found[0];
}

double Call::real(std::size_t position) const {
  const std::vector<double> found = reals(position);
  if (found.size() != 1) refuse_argument(position, "a number");
  return found[0];
}

std::string Call::text(std::size_t position) const {
  if (is_none(position)) return {};
  const auto found = values(position);
  const auto* content = found.empty() ? nullptr : std::get_if<std::string>(found.data());
  if (content == nullptr) refuse_argument(position, "a string");
  return *content;
}

Shape Call::integers(std::size_t position) const {
  Shape found;
  if (is_none(position)) return found;
  for (const Argument::Value& value : values(position)) {
    const Array number = as_array(value);
    if (number.size() != 1 || is_float(number.type)) refuse_argument(position, "integers");
    // Sums of a few sizes and indices must not overflow. "To the end" is often INT64_MAX.
    constexpr std::int64_t kBound = std::int64_t{1} << 32;
    found.push_back(std::clamp(number.integer(0), -kBound, kBound));
  }
  return found;
}

std::vector<double> Call::reals(std::size_t position) const {
  std::vector<double> found;
  if (is_none(position)) return found;
  for (const Argument::Value& value : values(position)) {
    const Array number = as_array(value);
    if (number.size() != 1) refuse_argument(position, "numbers");
    found.push_back(number.real(0));
  }
  return found;
}

int Call::axis(std::size_t position) const {
  return checked_axis(integer(position), std::max(rank_of(tensor(0)), 1));
}

Array Call::result(std::size_t index) const {
  require(index < op_.outputs.size(), "it has too few results");
  const driver::tflite::Tensor& declared = graph_.tensors[op_.outputs[index]];
  return Array::zeros(declared.type, declared.shape);
}

Array Call::result_like(const Shape& shape, std::size_t index) const {
  Array zeros = result(index);
  if (zeros.size() != reference::count_of(shape)) {
    throw reference::Refusal(fmt::format("the result has shape {}, but is declared as {}",
                                         shape_string(shape), shape_string(zeros.shape)));
  }
  return zeros;
}

void KernelTable::add_many(Names names, const Kernel& kernel) {
  for (const std::string_view name : names) {
    const bool qualified = name.find("::") != std::string_view::npos;
    kernels_[fmt::format("{}{}", qualified ? "" : "aten::", name)] = kernel;
  }
}

void KernelTable::add(Names names, const std::function<Array(const Call&)>& kernel) {
  add_many(names, [kernel](const Call& call) {
    Results results;
    results.push_back(kernel(call));
    return results;
  });
}

const Kernel* KernelTable::find(std::string_view name) const {
  const auto found = kernels_.find(name);
  return found == kernels_.end() ? nullptr : &found->second;
}

void store_real(Array& array, std::int64_t index, double value) {
  if (array.type == DataType::Float32) {
    const auto narrow = static_cast<float>(value);
    std::memcpy(&array.bytes[index * sizeof narrow], &narrow, sizeof narrow);
  } else if (array.type == DataType::Float64) {
    std::memcpy(&array.bytes[index * sizeof value], &value, sizeof value);
  } else if (array.type == DataType::Bool) {
    array.set_integer(index, value != 0 ? 1 : 0);
  } else {
    array.set_integer(index,
                      std::abs(value) < 0x1p63 ? static_cast<std::int64_t>(value) : INT64_MIN);
  }
}

void store_integer(Array& array, std::int64_t index, std::int64_t value) {
  if (is_float(array.type) || array.type == DataType::Bool) {
    return store_real(array, index, static_cast<double>(value));
  }
  array.set_integer(index, value);
}

void copy_element(Array& to, std::int64_t to_index, const Array& from, std::int64_t from_index) {
  require(to_index >= 0 && to_index < to.size() && from_index >= 0 && from_index < from.size(),
          "its arguments do not fit the shapes of its tensors");
  if (to.type == from.type) {
    const int size = element_bytes(to.type);
    std::memcpy(&to.bytes[to_index * size], &from.bytes[from_index * size], size);
  } else if (is_float(from.type)) {
    store_real(to, to_index, from.real(from_index));
  } else {
    store_integer(to, to_index, from.integer(from_index));
  }
}

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;) {
    strides[axis - 1] = strides[axis] * std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

void limit_work(double steps) { require(steps <= 0x1p33, "it needs more than 2^33 steps of work"); }

}  // namespace npusim::conformance::executorch
