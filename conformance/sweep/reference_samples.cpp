#include "conformance/sweep/reference_samples.h"

#include <fmt/format.h>

#include <deque>
#include <memory>
#include <string_view>

#include "conformance/sources/tflite/interpreter.h"
#include "conformance/tensors/tensor_fit.h"
#include "conformance/tensors/tensor_source.h"
#include "driver/formats/npy.h"
#include "model/base/errors.h"
#include "model/base/pending_file.h"

namespace npusim::conformance {
namespace {

// Enough of a model for reading inputs.
driver::Model inputs_of(const driver::tflite::Graph& source, const std::string& name) {
  driver::Model model{.source = name};
  for (const int index : source.inputs) {
    const driver::tflite::Tensor& tensor = source.tensors[index];
    model.inputs.push_back(static_cast<int>(model.tensors.size()));
    model.tensors.push_back({tensor.name, tensor.type, true, tensor.shape, tensor.quantization});
  }
  return model;
}

std::vector<std::unique_ptr<TensorSource>> open_sweep_inputs(const driver::Model& model,
                                                             const SweepOptions& options,
                                                             Notes& notes) {
  std::vector<std::unique_ptr<TensorSource>> sources;
  if (options.inputs.empty()) {
    notes.push_back(fmt::format("no {} was given, so the inputs are random, from seed {}",
                                option("input"), options.seed));
    for (Array& input : random_inputs(model, options.seed)) {
      sources.push_back(TensorSource::of(std::move(input), "the random input"));
    }
    return sources;
  }
  if (options.seed != SweepOptions().seed) {
    notes.push_back(fmt::format("{} changes nothing beside {}", option("seed"), option("input")));
  }
  check_tensor_count(model, model.inputs, options.inputs.size(), option("input") + " file");
  Exclusions none;
  for (const std::string& path : options.inputs) {
    sources.push_back(TensorSource::open(path, model.tensors[sources.size()], none, notes));
    if (sources.back()->size() == sources[0]->size()) continue;
    throw Error(fmt::format("{}: its shape gives {} sample(s), but the first input has {}", path,
                            sources.back()->size(), sources[0]->size()));
  }
  return sources;
}

class StackWriter {
 public:
  StackWriter(const driver::tflite::Graph& graph, const std::vector<int>& tensors,
              const std::string& stem, std::int64_t samples) {
    for (const int index : tensors) {
      Shape shape = graph.tensors[index].shape;
      shape.insert(shape.begin(), samples);
      paths_.push_back(fmt::format("{}{}.npy", stem, paths_.size()));
      files_.emplace_back(paths_.back())
          .write(driver::npy_header_bytes(graph.tensors[index].type, shape));
    }
  }

  void append(const std::vector<Array>& sample) {
    for (std::size_t i = 0; i < sample.size(); ++i) files_[i].write(sample[i].bytes);
  }

  std::vector<std::string> finish() {
    for (PendingFile& file : files_) file.commit();
    return paths_;
  }

 private:
  std::vector<std::string> paths_;
  std::deque<PendingFile> files_;
};

}  // namespace

ReferenceSamples write_reference_samples(const driver::tflite::Graph& source,
                                         const SweepOptions& options,
                                         const std::filesystem::path& folder, Notes& notes) {
  Interpreter reference = with_context(options.source, [&] { return Interpreter(source); });
  const driver::Model model = inputs_of(source, options.source);
  const auto sources = open_sweep_inputs(model, options, notes);
  const std::int64_t count = sources.empty() ? 1 : sources[0]->size();
  StackWriter inputs(source, source.inputs, folder / "input", count);
  StackWriter expected(source, source.outputs, folder / "expected", count);
  std::vector<Clipping> clipping(sources.size());
  for (std::int64_t sample = 0; sample < count; ++sample) {
    std::vector<Array> arrays(sources.size());
    for (std::size_t i = 0; i < sources.size(); ++i) {
      arrays[i] = sources[i]->read(sample);
      arrays[i] = with_context(sources[i]->name(sample), [&] {
        return fit_input(std::move(arrays[i]), model.tensors[i], clipping[i]);
      });
    }
    inputs.append(arrays);
    reference.reset();
    expected.append(with_context(options.source, [&] { return reference.run(arrays); }));
  }
  for (std::size_t i = 0; i < clipping.size(); ++i) {
    add_clipping_note(clipping[i], model.tensors[i], notes);
  }
  return {count, inputs.finish(), expected.finish()};
}

}  // namespace npusim::conformance
