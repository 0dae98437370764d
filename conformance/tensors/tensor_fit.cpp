#include "conformance/tensors/tensor_fit.h"

#include <fmt/format.h>
#include <npusim/driver/files.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <random>

#include "driver/formats/c_array.h"
#include "driver/formats/c_declarations.h"
#include "driver/formats/file_kind.h"
#include "driver/formats/npy.h"
#include "driver/formats/region_use.h"
#include "model/base/errors.h"
#include "model/base/file_ledger.h"
#include "model/base/files.h"
#include "model/base/shapes.h"
#include "model/base/text.h"

namespace npusim::conformance {
namespace {

void check_tensor_shape(const Shape& shape, const driver::ModelTensor& tensor) {
  const Shape given = squeezed(shape);
  if (given == squeezed(tensor.shape)) return;
  std::string fix;
  if (tensor.shape.size() >= 3) {
    Shape channels_first = tensor.shape;
    Shape channels_last = tensor.shape;
    std::rotate(channels_first.end() - 3, channels_first.end() - 1, channels_first.end());
    std::rotate(channels_last.end() - 3, channels_last.end() - 2, channels_last.end());
    if (given == squeezed(channels_first)) {
      fix = ". It looks like NCHW, and the model's is NHWC: use np.moveaxis(x, -3, -1)";
    } else if (given == squeezed(channels_last)) {
      fix = ". It looks like NHWC, and the model's is NCHW: use np.moveaxis(x, -1, -3)";
    }
  }
  if (fix.empty() && element_count(shape) == element_count(tensor.shape)) {
    fix = ". The element counts agree: reshape it if the order is right";
  }
  throw Error(fmt::format("wrong shape: it is {}, but the model's '{}' is {}{}",
                          shape_string(shape), tensor.name, shape_string(tensor.shape), fix));
}

void fit_tensor_shape(Array& array, const driver::ModelTensor& tensor) {
  check_tensor_shape(array.shape, tensor);
  array.shape = tensor.shape;
}

Error wrong_raw_size(std::string_view bytes, const driver::ModelTensor& tensor) {
  return Error(
      fmt::format("it is not a .npy file, and as raw data it has {} bytes where '{}' ({}) needs {}",
                  bytes, tensor.name, type_and_shape(tensor.type, tensor.shape), tensor.bytes()));
}

// The most bytes of a file that is no .npy and may still hold the tensor, as text say.
std::uint64_t most_other_bytes(const driver::ModelTensor& tensor) {
  return 32 * tensor.bytes() + (1 << 20);
}

// Refuses a large file that cannot fit, by its start and size alone.
void check_before_reading(const std::string& readable, bool is_copy,
                          const driver::ModelTensor& tensor) {
  std::error_code code;
  const std::uint64_t bytes = std::filesystem::file_size(readable, code);
  if (code || bytes <= most_other_bytes(tensor)) return;
  const driver::Bytes start = read_start(readable, driver::kMaxNpyHeaderBytes + 16);
  if (!is_copy && driver::looks_like_c_source(start)) return;  // it may hold other arrays too
  if (driver::file_kind(start) != driver::FileKind::Npy) {
    throw wrong_raw_size(fmt::format("{}{}", is_copy ? "at least " : "", bytes), tensor);
  }
  const driver::NpyHeader header = driver::parse_npy_header(start);
  header.check_data_size(bytes - header.data_offset);
  check_tensor_shape(header.shape, tensor);
}

void check_tensor_type(const Array& array, const driver::ModelTensor& tensor) {
  const bool same_size = element_bytes(array.type) == element_bytes(tensor.type);
  if (array.type == tensor.type || (!tensor.type_is_known && same_size && !is_float(array.type))) {
    return;
  }
  std::string fix;
  if (is_float(array.type) && !is_float(tensor.type)) {
    fix = tensor.quantization.empty()
              ? ". The model file gives no scale for it, so quantize the data yourself"
              : fmt::format(". Give its quantized values (scale {}, zero point {})",
                            tensor.quantization.scale(), tensor.quantization.zero_point());
  } else if (array.type == DataType::UInt8 && tensor.type == DataType::Int8) {
    fix = ". For pixels, the usual conversion is (x.astype(np.int16) - 128).astype(np.int8)";
  }
  throw Error(fmt::format("wrong dtype: it is {}, but the model's '{}' is {}{}",
                          to_string(array.type), tensor.name, to_string(tensor.type), fix));
}

// As TFLite's QUANTIZE: in float, with ties away from zero.
Array quantize_input(const Array& reals, const driver::ModelTensor& tensor, Clipping& clipping) {
  Array codes = Array::zeros(tensor.type, tensor.shape);
  const auto lowest = static_cast<double>(min_value(tensor.type));
  const auto highest = static_cast<double>(max_value(tensor.type));
  for (std::int64_t i = 0; i < codes.size(); ++i) {
    const float steps = std::round(static_cast<float>(reals.real(i)) / tensor.quantization.scale());
    if (std::isnan(steps)) throw Error(fmt::format("element {} is NaN, which has no code", i));
    const double code = double{steps} + static_cast<double>(tensor.quantization.zero_point());
    codes.set_integer(i, static_cast<std::int64_t>(std::clamp(code, lowest, highest)));
    clipping.clipped += code < lowest || code > highest ? 1 : 0;
  }
  clipping.type = reals.type;
  clipping.values += codes.size();
  return codes;
}

Array random_input(const driver::ModelTensor& tensor, std::mt19937_64& random) {
  if (tensor.type == DataType::Float32) {
    std::vector<float> values(element_count(tensor.shape));
    for (float& value : values) value = static_cast<float>(random() >> 40) * 0x1p-23F - 1;
    return Array::from_floats(tensor.shape, values);
  }
  if (is_float(tensor.type))
    throw Error(fmt::format("give an {} for '{}'", option("input"), tensor.name));
  // Wider integers stay small, so that sums of them do not overflow.
  const std::int64_t lowest = std::max<std::int64_t>(min_value(tensor.type), -32768);
  const std::uint64_t count =
      std::min<std::int64_t>(max_value(tensor.type), lowest + 65535) - lowest + 1;
  Array array = Array::zeros(tensor.type, tensor.shape);
  for (std::int64_t i = 0, size = array.size(); i < size; ++i) {
    array.set_integer(i, lowest + static_cast<std::int64_t>(random() & (count - 1)));
  }
  return array;
}

bool looks_up_by_index(const driver::Model& model) {
  for (int stream = 0; stream < std::ssize(model.streams); ++stream) {
    const std::vector<driver::RegionAccess> accesses = driver::stream_accesses(model, stream);
    if (std::ranges::count(accesses, "dma-index", &driver::RegionAccess::role) > 0) return true;
  }
  return std::ranges::any_of(model.graph.operators, [](const driver::tflite::Operator& op) {
    return op.name == "GATHER" || op.name == "GATHER_ND" || op.name == "EMBEDDING_LOOKUP";
  });
}

bool holds_indices(const driver::Model& model, const driver::ModelTensor& input) {
  const bool is_long = input.type == DataType::Int64;
  if (is_long && model.format == driver::ModelFormat::ExecuTorch) return true;
  return (is_long || input.type == DataType::Int32) && looks_up_by_index(model);
}

}  // namespace

void add_clipping_note(const Clipping& clipping, const driver::ModelTensor& tensor, Notes& notes) {
  if (clipping.values == 0) return;
  const driver::tflite::Quantization& quantization = tensor.quantization;
  const auto real_of = [&](std::int64_t code) {
    return static_cast<double>(code - quantization.zero_point()) * quantization.scale();
  };
  std::string note = fmt::format(
      "quantized the {} data for '{}' to {} with scale {} and zero point {}; {} of {} clipped",
      to_string(clipping.type), tensor.name, to_string(tensor.type), quantization.scale(),
      quantization.zero_point(), clipping.clipped, counted(clipping.values, "value"));
  if (clipping.clipped > 0) {
    note += fmt::format(" to its range, {:.6g} to {:.6g}", real_of(min_value(tensor.type)),
                        real_of(max_value(tensor.type)));
  }
  if (std::ranges::find(notes, note) == notes.end()) notes.push_back(std::move(note));
}

Array fit_input(Array array, const driver::ModelTensor& tensor, Notes& notes) {
  Clipping clipping;
  array = fit_input(std::move(array), tensor, clipping);
  add_clipping_note(clipping, tensor, notes);
  return array;
}

Array fit_input(Array array, const driver::ModelTensor& tensor, Clipping& clipping) {
  fit_tensor_shape(array, tensor);
  const driver::tflite::Quantization& quantization = tensor.quantization;
  const bool has_codes = !is_float(tensor.type) && element_bytes(tensor.type) <= 4 &&
                         quantization.scales.size() == 1 && quantization.scale() > 0;
  if (!is_float(array.type) || !has_codes) {
    check_tensor_type(array, tensor);
    return array;
  }
  return quantize_input(array, tensor, clipping);
}

std::vector<Array> fit_inputs(const driver::Model& model, std::vector<Array> inputs, Notes& notes) {
  check_tensor_count(model, model.inputs, inputs.size(), "input");
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = with_context(fmt::format("input {}", i), [&] {
      return fit_input(std::move(inputs[i]), model.tensors[model.inputs[i]], notes);
    });
  }
  return inputs;
}

Array fit_expected(Array array, const driver::ModelTensor& tensor) {
  fit_tensor_shape(array, tensor);
  check_tensor_type(array, tensor);
  return array;
}

Array parse_tensor_file(driver::Bytes file, const driver::ModelTensor& tensor) {
  const driver::FileKind kind = driver::file_kind(file);
  if (kind == driver::FileKind::Npy) return driver::parse_npy(file);
  if (file.size() == tensor.bytes()) return {tensor.type, tensor.shape, std::move(file)};
  if (kind == driver::FileKind::Zip)
    throw Error("it is a .npz archive; save the array with np.save");
  if (driver::looks_like_c_source(file) && as_text(file).find(';') != std::string_view::npos) {
    return driver::parse_c_tensor(as_text(file), tensor.type, tensor.shape);
  }
  throw wrong_raw_size(std::to_string(file.size()), tensor);
}

std::string seekable_tensor_file(const std::string& path, const driver::ModelTensor& tensor) {
  return seekable_input(path, [&](ByteSpan start) -> std::uint64_t {
    if (driver::file_kind(start) != driver::FileKind::Npy) return most_other_bytes(tensor);
    return with_context(path, [&] {
      const driver::NpyHeader header = driver::parse_npy_header(start);
      return header.data_offset + element_count(header.shape) * element_bytes(header.type());
    });
  });
}

Array read_tensor_file(const std::string& path, const driver::ModelTensor& tensor,
                       const std::string& folder) {
  const FileLedger ledger;
  const std::string located = std::filesystem::path(folder) / path;
  if (const std::optional<driver::Bytes> array = driver::read_named_array(located)) {
    return with_context(
        path, [&] { return driver::parse_c_tensor(as_text(*array), tensor.type, tensor.shape); });
  }
  std::error_code ignored;
  const bool is_pipe = std::filesystem::is_other(located, ignored);
  const std::string readable = is_pipe ? seekable_tensor_file(located, tensor) : located;
  with_context(path, [&] { check_before_reading(readable, is_pipe, tensor); });
  driver::Bytes file = read_bytes(is_pipe ? readable : path, driver::kMaxFileBytes, folder);
  return with_context(path, [&] { return parse_tensor_file(std::move(file), tensor); });
}

Array load_input(const std::string& path, const driver::ModelTensor& tensor, Notes& notes,
                 const std::string& folder) {
  Array array = read_tensor_file(path, tensor, folder);
  return with_context(path, [&] { return fit_input(std::move(array), tensor, notes); });
}

Array load_expected(const std::string& path, const driver::ModelTensor& tensor,
                    const std::string& folder) {
  Array array = read_tensor_file(path, tensor, folder);
  return with_context(path, [&] { return fit_expected(std::move(array), tensor); });
}

void check_tensor_count(const driver::Model& model, std::span<const int> tensors, std::size_t given,
                        std::string_view what) {
  if (given == tensors.size()) return;
  std::string list;
  if (model.format == driver::ModelFormat::Stream && tensors.empty()) {
    list = fmt::format("; say where a bare stream keeps its tensors with {}", option("layout"));
  }
  for (const int index : tensors) {
    const driver::ModelTensor& tensor = model.tensors[index];
    list += fmt::format("{} '{}' {}", list.empty() ? ", in this order:" : ",", tensor.name,
                        type_and_shape(tensor.type, tensor.shape));
  }
  throw Error(fmt::format("{}: wrong number of {}s: got {}, but the model needs {}{}", model.source,
                          what, given, tensors.size(), list));
}

std::vector<Array> random_inputs(const driver::Model& model, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<Array> inputs;
  inputs.reserve(model.inputs.size());
  for (const int index : model.inputs) {
    Array& input = inputs.emplace_back(random_input(model.tensors[index], random));
    if (!holds_indices(model, model.tensors[index])) continue;
    // The table's size is not known here, and 0 and 1 fit nearly any.
    for (std::int64_t i = 0; i < input.size(); ++i) input.set_integer(i, input.integer(i) & 1);
  }
  return inputs;
}

std::string type_and_shape(DataType type, const Shape& shape) {
  return fmt::format("{} {}", to_string(type), shape_string(shape));
}

}  // namespace npusim::conformance
