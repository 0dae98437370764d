// Programs on the driver's tensor API: kernels, views, and writes through views, on tensors that
// share storages and reuse each other's memory.
#include <fmt/format.h>
#include <npusim/conformance/mismatch.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "conformance/fuzz/program_kind.h"
#include "conformance/reference/movement.h"
#include "conformance/suites/random_kernel_case.h"

namespace npusim::conformance {
namespace {

constexpr std::array kTensorActions = {"transpose", "slice", "select",     "expand",
                                       "reshape",   "flip",  "contiguous", "clone",
                                       "copy_",     "fill_", "free",       "chain"};
constexpr std::array kTensorTypes = {DataType::Int8, DataType::UInt8, DataType::Int16,
                                     DataType::Int32};

// A tensor on the device, and what it should hold: values, and where each element lies among them.
// A view of it is the reference's operator on those positions.
struct MirroredTensor {
  driver::Tensor tensor;
  std::shared_ptr<Array> storage;
  reference::Tensor positions;

  static MirroredTensor holding(const driver::Tensor& tensor, const Array& values) {
    std::vector<std::int64_t> order(values.size());
    std::iota(order.begin(), order.end(), 0);
    return {tensor.with_quantizer({}), std::make_shared<Array>(values),
            reference::Tensor::from_integers(reference::Type::Int32, values.shape, order)};
  }

  Array values() const {
    Array result = Array::zeros(storage->type, positions.shape());
    for (std::int64_t i = 0; i < result.size(); ++i) {
      result.set_integer(i, storage->integer(positions.integer(i)));
    }
    return result;
  }

  bool repeats_elements() const {
    const std::vector<std::int64_t> all = positions.integers();
    return std::set(all.begin(), all.end()).size() < all.size();
  }
};

class TensorProgram {
 public:
  explicit TensorProgram(Trial& trial)
      : trial_(trial), choices_(trial.choices), context_(trial.device) {}

  std::optional<std::string> run() {
    while (choices_.next_step(7)) {
      const int style = choices_.number(0, 9);
      if (style < 3) {
        kernel(random_kernel_case(choices_.pick(random_kernel_names()), choices_), {});
      } else if (live_.empty()) {
        upload();
      } else {
        act(choices_.pick(kTensorActions), choices_.between(0, std::ssize(live_) - 1));
      }
      // A write may go astray into any tensor.
      for (const MirroredTensor& tensor : live_) {
        if (!failure_) check(tensor.tensor, tensor.values());
      }
      if (failure_) return fmt::format("after step {}, {}", trial_.steps.size(), *failure_);
    }
    return std::nullopt;
  }

 private:
  void cover(std::string_view action, DataType type) {
    trial_.bins.insert(fmt::format("{}/dtype={}", action, to_string(type)));
    trial_.bins.insert(fmt::format("{}/npu={}", action, trial_.device.config().name()));
  }

  void check(const driver::Tensor& tensor, const Array& expected) {
    if (tensor.shape() != expected.shape) {
      failure_ = fmt::format("{} should have the shape {}", to_string(tensor),
                             shape_string(expected.shape));
    } else if (const std::optional<Mismatch> mismatch = compare(expected, tensor.download())) {
      failure_ = fmt::format("{}: {}", to_string(tensor), mismatch->summary());
      if (trial_.recorder == nullptr) return;
      const driver::Tensor dense = context_.empty(tensor.shape(), tensor.dtype(), {}, "result");
      dense.copy_(tensor.with_quantizer({}));
      trial_.recorder->expect(dense.descriptor().range.begin, expected.bytes);
    }
  }

  void upload() {
    const DataType type = choices_.pick(kTensorTypes);
    Shape shape(choices_.number(1, 4));
    for (std::int64_t& size : shape) size = choices_.size(5, shape.size() > 2 ? 9 : 40);
    const Array values = choices_.codes(type, shape);
    live_.push_back(MirroredTensor::holding(context_.upload(values), values));
    trial_.steps.push_back("upload " + to_string(live_.back().tensor));
  }

  // `operand` stands in for the upload of every input.
  void kernel(const KernelCase& test, const std::optional<driver::Tensor>& operand) {
    trial_.steps.push_back(to_string(test));
    const Array expected = reference_result(test);
    const Uploader upload = [&](const Array& codes,
                                const std::optional<driver::Quantizer>& quantizer) {
      driver::Tensor tensor = upload_in_random_layout(context_, codes, quantizer, choices_);
      if (tensor.descriptor().format != StorageFormat::Linear)
        trial_.bins.insert(test.kernel + "/layout=blocked");
      trial_.bins.insert(test.kernel +
                         (tensor.is_contiguous() ? "/layout=contiguous" : "/layout=strided"));
      return tensor;
    };
    const Uploader reuse = [&](const Array& /*codes*/,
                               const std::optional<driver::Quantizer>& quantizer) {
      return operand->with_quantizer(quantizer);
    };
    const driver::Tensor into = upload(choices_.codes(expected.type, expected.shape),
                                       to_quantizer(test.output.quantization));
    const Array returned = driver_result(test, operand ? reuse : upload, into);
    cover(test.kernel, expected.type);
    if (test.kernel.starts_with("fractal") || test.kernel == "nchwc" || test.kernel == "nhcwb16") {
      // A change of format makes its own storage.
      if (const auto mismatch = compare(expected, returned)) failure_ = mismatch->summary();
      return;
    }
    check(into, expected);
    // A blocked format refuses most views.
    if (expected.size() > 0 && !expected.shape.empty() &&
        into.descriptor().format == StorageFormat::Linear) {
      live_.push_back(MirroredTensor::holding(into, expected));
    }
  }

  // Feeds a view that earlier steps made to a kernel that takes any shape.
  void chain(const MirroredTensor& source) {
    KernelCase test =
        random_kernel_case(choices_.pick({"identity", "leaky_relu", "add", "mul"}), choices_);
    const Array values = source.values();
    if (to_array(test.inputs[0]).type != values.type) return;
    for (reference::Tensor& input : test.inputs) {
      input = reference::Tensor::from_bytes(input.type(), values.shape, values.bytes,
                                            input.quantization());
    }
    cover("chain", values.type);
    kernel(test, source.tensor);
  }

  // Whether a reshape may alias is the view cases' to check; here both must give the right values.
  void add_view(const MirroredTensor& base, const driver::Tensor& tensor,
                reference::Tensor positions) {
    const MirroredTensor view = {tensor, base.storage, std::move(positions)};
    trial_.steps.back() += " -> " + to_string(tensor);
    live_.push_back(tensor.aliases(base.tensor) ? view
                                                : MirroredTensor::holding(tensor, view.values()));
  }

  MirroredTensor sliced(const MirroredTensor& base, int dim, std::int64_t start, std::int64_t stop,
                        std::int64_t step) const {
    const Shape& shape = base.positions.shape();
    reference::Indices begin(shape.size(), 0);
    reference::Indices end = shape;
    reference::Indices steps(shape.size(), 1);
    begin[dim] = start;
    end[dim] = stop;
    steps[dim] = step;
    return {base.tensor.slice(dim, start, stop, step), base.storage,
            reference::strided_slice(base.positions, begin, end, steps, {}, base.positions.like())};
  }

  // Between two slices of one tensor, which may overlap, or from new values.
  void copy_within(const MirroredTensor& base, int dim) {
    const std::int64_t size = base.positions.shape()[dim];
    const std::int64_t length = choices_.between(1, size);
    const std::int64_t from = choices_.between(0, size - length);
    const std::int64_t to = choices_.between(0, size - length);
    MirroredTensor source = sliced(base, dim, from, from + length, 1);
    const MirroredTensor target = sliced(base, dim, to, to + length, 1);
    if (choices_.chance(40)) {
      const Array fresh = choices_.codes(choices_.pick(kTensorTypes), source.positions.shape());
      source =
          MirroredTensor::holding(upload_in_random_layout(context_, fresh, {}, choices_), fresh);
    }
    trial_.steps.back() +=
        fmt::format(": {} <- {}", to_string(target.tensor), to_string(source.tensor));
    const Array values = source.values();
    target.tensor.copy_(source.tensor);
    for (std::int64_t i = 0; i < values.size(); ++i) {
      target.storage->set_integer(target.positions.integer(i), values.integer(i));
    }
  }

  void write(std::string_view action, const MirroredTensor& base, int dim) {
    if (base.repeats_elements()) return;
    if (action == "copy_") return copy_within(base, dim);
    const std::int64_t code =
        choices_.between(min_value(base.storage->type), max_value(base.storage->type));
    base.tensor.fill_(code);
    for (const std::int64_t position : base.positions.integers())
      base.storage->set_integer(position, code);
  }

  void view(std::string_view action, const MirroredTensor& base, int dim) {
    const driver::Tensor& tensor = base.tensor;
    const reference::Tensor& positions = base.positions;
    const reference::OutputSpec same = positions.like();
    Shape shape = positions.shape();
    const int other = choices_.number(0, tensor.dim() - 1);
    const std::int64_t start = choices_.between(0, shape[dim] - 1);
    if (action == "transpose") {
      reference::Indices order(shape.size());
      std::iota(order.begin(), order.end(), 0);
      std::swap(order[dim], order[other]);
      add_view(base, tensor.transpose(dim, other), reference::transpose(positions, order, same));
    } else if (action == "slice") {
      const MirroredTensor part = sliced(base, dim, start, shape[dim], choices_.number(1, 3));
      add_view(base, part.tensor, part.positions);
    } else if (action == "select" && tensor.dim() > 1) {
      shape.erase(shape.begin() + dim);
      add_view(base, tensor.select(dim, start),
               reference::reshape(sliced(base, dim, start, start + 1, 1).positions, shape, same));
    } else if (action == "expand" && tensor.dim() < 5) {
      shape.insert(shape.begin(), choices_.number(1, 3));
      add_view(base, tensor.expand(shape), reference::broadcast_to(positions, shape, same));
    } else if (action == "reshape") {
      const std::int64_t moved = std::exchange(shape[dim], 1);
      shape[other] *= moved;
      add_view(base, tensor.reshape(shape), reference::reshape(positions, shape, same));
    } else if (action == "flip") {
      add_view(base, tensor.flip({dim}), reference::reverse(positions, {dim}, same));
    } else {
      add_view(base, action == "contiguous" ? tensor.contiguous() : tensor.clone(), positions);
    }
  }

  void act(std::string_view action, std::int64_t index) {
    const MirroredTensor base = live_[index];
    if (action == "chain") return chain(base);
    cover(action, base.storage->type);
    const int dim = choices_.number(0, base.tensor.dim() - 1);
    trial_.steps.push_back(fmt::format("{} {}, dim {}", action, to_string(base.tensor), dim));
    if (action == "free") {
      live_.erase(live_.begin() + index);
    } else if (action.ends_with('_')) {
      write(action, base, dim);
    } else {
      view(action, base, dim);
    }
  }

  Trial& trial_;
  Choices& choices_;
  driver::Context context_;
  std::vector<MirroredTensor> live_;
  std::optional<std::string> failure_;
};

std::vector<std::string> tensor_bins() {
  std::vector<std::string> bins;
  const auto add = [&](const std::string& name, std::size_t types) {
    for (const DataType type : std::span(kTensorTypes).first(types)) {
      bins.push_back(fmt::format("{}/dtype={}", name, to_string(type)));
    }
    for (const NpuConfig& config : NpuConfig::all()) bins.push_back(name + "/npu=" + config.name());
  };
  for (const std::string action : kTensorActions) add(action, action == "chain" ? 3 : 4);
  for (const std::string& kernel : random_kernel_names()) {
    add(kernel, kernel == "hard_swish" || kernel == "matmul" || kernel == "interaction" ? 2 : 3);
    for (const char* layout : {"contiguous", "strided", "blocked"})
      bins.push_back(kernel + "/layout=" + layout);
  }
  return bins;
}

}  // namespace

ProgramKind tensor_programs() {
  return {"tensors", 3, tensor_bins, [](Trial& trial) { return TensorProgram(trial).run(); }};
}

}  // namespace npusim::conformance
