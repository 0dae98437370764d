#include "conformance/tensors/program_form.h"

#include <fmt/format.h>
#include <npusim/conformance/mismatch.h>

#include <filesystem>
#include <optional>

#include "model/base/errors.h"
#include "model/base/shapes.h"

namespace npusim::conformance {
namespace {

bool suits_delegate(const Array& given, const driver::ModelTensor& own,
                    const driver::ModelTensor& delegates) {
  if (is_float(given.type)) return false;
  if (is_float(own.type)) return true;
  const Shape shape = squeezed(given.shape);
  return shape != squeezed(own.shape) && shape == squeezed(delegates.shape);
}

// Absent for a file that suits neither form, which the run then refuses with the cause. The verb's
// ledger keeps a pipe's bytes for the run.
std::optional<Array> first_sample(const std::filesystem::path& path, const driver::ModelTensor& own,
                                  const driver::ModelTensor& delegates, Exclusions exclusions) {
  Notes unused;
  for (const driver::ModelTensor* tensor : {&own, &delegates}) {
    try {
      return TensorSource::open(path, *tensor, exclusions, unused)->read(0);
    } catch (const Error&) {
      continue;
    }
  }
  return std::nullopt;
}

class TestVectorSource final : public TensorSource {
 public:
  TestVectorSource(const driver::Model& model, bool is_input, std::size_t position)
      : model_(model), is_input_(is_input), position_(position) {}

  std::int64_t size() const override { return std::ssize(model_.test_vectors); }
  bool is_data_set() const override { return size() > 1; }
  Array read(std::int64_t sample) override {
    const driver::TestVector& vector = model_.test_vectors[sample];
    return (is_input_ ? vector.inputs : vector.outputs)[position_];
  }
  std::string name(std::int64_t sample) const override {
    return fmt::format("test vector {} of {}", sample, model_.source);
  }

 private:
  const driver::Model& model_;
  bool is_input_;
  std::size_t position_;
};

}  // namespace

SharedModel form_for_arrays(const SharedModel& program, std::span<const Array> inputs) {
  const SharedModel& alone = program->lone_delegate;
  if (!alone) return program;
  for (std::size_t i = 0;
       i < std::min({inputs.size(), program->inputs.size(), alone->inputs.size()}); ++i) {
    if (suits_delegate(inputs[i], program->tensors[program->inputs[i]],
                       alone->tensors[alone->inputs[i]])) {
      return form_for_arrays(alone, inputs);
    }
  }
  return program;
}

SharedModel form_for_files(const SharedModel& program, std::span<const std::string> inputs,
                           std::span<const std::string> expected, const std::string& folder,
                           const std::vector<std::string>& exclude) {
  const SharedModel& alone = program->lone_delegate;
  if (!alone) return program;
  bool has_floats = false;
  const auto any_suits_delegate = [&](std::span<const std::string> paths,
                                      const std::vector<int>& own,
                                      const std::vector<int>& delegates) {
    for (std::size_t i = 0; i < std::min({paths.size(), own.size(), delegates.size()}); ++i) {
      const driver::ModelTensor& tensor = program->tensors[own[i]];
      const driver::ModelTensor& other = alone->tensors[delegates[i]];
      const auto sample = first_sample(std::filesystem::path(folder) / paths[i], tensor, other,
                                       Exclusions(exclude));
      if (sample && suits_delegate(*sample, tensor, other)) return true;
      has_floats = has_floats || (sample && is_float(sample->type));
    }
    return false;
  };
  const bool runs_alone =
      inputs.empty() && !program->inputs.empty()
          ? program->test_vectors.empty()
          : any_suits_delegate(inputs, program->inputs, alone->inputs) ||
                (!has_floats && any_suits_delegate(expected, program->outputs, alone->outputs));
  return runs_alone ? form_for_files(alone, inputs, expected, folder, exclude) : program;
}

std::unique_ptr<TensorSource> test_vector_source(const driver::Model& model, bool is_input,
                                                 std::size_t position) {
  return std::make_unique<TestVectorSource>(model, is_input, position);
}

std::string oracle_hint(driver::ModelFormat format) {
  if (format != driver::ModelFormat::ExecuTorch) return std::string(kOracleHint);
  return fmt::format(
      "A delegate is exact against the TOSA reference model. PyTorch runs a quantized graph in "
      "float, so its outputs can differ by a step or two; a run with {} allows for that. For more, "
      "'npusim "
      "verify' names the operator, given the .tosa that dump_intermediate_artifacts_to() writes.",
      option("tolerance", "N"));
}

}  // namespace npusim::conformance
