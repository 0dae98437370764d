#include "conformance/run/data_run.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <filesystem>

#include "conformance/bench/workers.h"
#include "conformance/run/sample_batch.h"
#include "conformance/tensors/labels.h"
#include "conformance/tensors/program_form.h"
#include "conformance/tensors/tensor_fit.h"
#include "conformance/tensors/tensor_source.h"
#include "conformance/tensors/tolerance.h"
#include "driver/formats/npy.h"
#include "model/base/errors.h"
#include "model/base/integers.h"
#include "model/base/pending_file.h"
#include "model/base/text.h"

namespace npusim::conformance {
namespace {

using TensorSources = std::vector<std::unique_ptr<TensorSource>>;

double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

class DataRun {
 public:
  DataRun(Runner& runner, const RunOptions& options)
      : runner_(runner),
        model_(runner.model()),
        options_(options),
        exclusions_(options.exclude),
        clipping_(model_.inputs.size()) {
    if (options.repeat < 1) throw Error(option("repeat") + " must be at least 1");
    options.inputs.empty() && !model_.test_vectors.empty() ? open_test_vectors() : open_inputs();
    if (!options.expected.empty()) {
      expected_sources_ = open(options.expected, model_.outputs, option("expect") + " file");
    }
    count_samples();
    set_tolerances();
    note_idle_options();
    load_sample(0);
    choose_output_types();
    open_labels();
    if (!options.output_directory.empty()) open_output_files();
  }

  RunResult run() {
    try {
      for (repeat_ = 0; repeat_ < options_.repeat; ++repeat_) {
        // Every repeat is compared, until one has shown the mismatches.
        comparing_ = result_.compared && result_.mismatched_samples == 0;
        result_.host_seconds.push_back(0);
        run_samples();
      }
      for (PendingFile& file : output_files_) file.commit();
    } catch (const DeviceFault& fault) {
      result_.fault = fault.fault();
      result_.accuracy.reset();
      if (result_.is_data_set) result_.faulted_sample = input_sources_[0]->name(loaded_sample_);
    }
    for (std::size_t i = 0; i < clipping_.size(); ++i) {
      add_clipping_note(clipping_[i], model_.tensors[model_.inputs[i]], result_.notes);
    }
    return std::move(result_);
  }

 private:
  TensorSources open(const std::vector<std::string>& paths, const std::vector<int>& tensors,
                     std::string_view what) {
    check_tensor_count(model_, tensors, paths.size(), what);
    TensorSources sources;
    for (std::size_t i = 0; i < paths.size(); ++i) {
      sources.push_back(
          TensorSource::open(paths[i], model_.tensors[tensors[i]], exclusions_, result_.notes));
    }
    return sources;
  }

  void open_inputs() {
    if (!options_.inputs.empty() || model_.inputs.empty()) {
      input_sources_ = open(options_.inputs, model_.inputs, option("input") + " file");
      return;
    }
    result_.notes.push_back(fmt::format("no {} was given, so the inputs are random, from seed {}",
                                        option("input"), options_.seed));
    for (Array& input : random_inputs(model_, options_.seed)) {
      input_sources_.push_back(TensorSource::of(std::move(input), "the random input"));
    }
  }

  void open_test_vectors() {
    result_.notes.push_back(
        fmt::format("no {} was given, so the file's own test vectors are used", option("input")));
    result_.is_data_set = model_.test_vectors.size() > 1 && !model_.inputs.empty();
    for (std::size_t i = 0; i < model_.inputs.size(); ++i) {
      input_sources_.push_back(test_vector_source(model_, true, i));
    }
    for (std::size_t i = 0; i < model_.test_vectors[0].outputs.size(); ++i) {
      expected_sources_.push_back(test_vector_source(model_, false, i));
    }
  }

  void set_tolerances() {
    if (options_.tolerance == 0) return;
    for (int i = 0; i < std::ssize(model_.outputs); ++i) {
      tolerances_.emplace_back(model_, i, options_.tolerance);
    }
    if (!result_.compared)
      throw Error(fmt::format("{} needs {}", option("tolerance"), option("expect")));
    result_.tolerance = options_.tolerance;
  }

  void count_samples() {
    result_.compared = !expected_sources_.empty();
    const TensorSource* first = input_sources_.empty() ? nullptr : input_sources_[0].get();
    result_.samples = first == nullptr ? 1 : first->size();
    for (const auto& [sources, paths] : {std::pair(&input_sources_, &options_.inputs),
                                         std::pair(&expected_sources_, &options_.expected)}) {
      for (std::size_t i = 0; i < paths->size(); ++i) {
        const TensorSource& source = *(*sources)[i];
        if (source.size() != result_.samples) {
          throw Error(fmt::format("{}: its shape gives {} sample(s), but the first input has {}",
                                  (*paths)[i], source.size(), result_.samples));
        }
        result_.is_data_set = result_.is_data_set || (first != nullptr && source.is_data_set());
      }
    }
  }

  void note_idle_options() {
    Notes& notes = result_.notes;
    for (std::string& note : exclusions_.notes()) notes.push_back(std::move(note));
    if (exclusions_.matched() > 0) {
      notes.push_back(
          fmt::format("{} left out {}", option("exclude"), counted(exclusions_.matched(), "file")));
    }
    if (!options_.inputs.empty() && options_.seed != RunOptions().seed) {
      notes.push_back(fmt::format("{} changes nothing beside {}", option("seed"), option("input")));
    }
    if (options_.keep_state && (model_.variables.empty() || !result_.is_data_set)) {
      notes.push_back(fmt::format("{} changes nothing without variable tensors and a data set",
                                  option("keep_state")));
    }
  }

  void load_sample(std::int64_t sample) {
    if (sample == loaded_sample_) return;
    loaded_sample_ = sample;
    load_inputs(sample);
    load_expected_outputs(sample);
  }

  void load_inputs(std::int64_t sample) {
    inputs_.clear();
    sample_clipping_.assign(input_sources_.size(), {});
    for (const auto& source : input_sources_) {
      const std::size_t i = inputs_.size();
      Array array = source->read(sample);
      inputs_.push_back(with_context(source->name(sample), [&] {
        return fit_input(std::move(array), model_.tensors[model_.inputs[i]], sample_clipping_[i]);
      }));
    }
  }

  void load_expected_outputs(std::int64_t sample) {
    expected_.clear();
    for (const auto& source : expected_sources_) {
      const std::size_t i = expected_.size();
      Array array = source->read(sample);
      expected_.push_back(with_context(source->name(sample), [&] {
        return fit_expected(std::move(array), outputs_.empty() ? output_tensor(i) : outputs_[i]);
      }));
    }
  }

  // With the type that the options give it.
  driver::ModelTensor output_tensor(std::size_t output) const {
    driver::ModelTensor tensor = model_.tensors[model_.outputs[output]];
    const std::vector<DataType>& types = options_.output_types;
    if (types.empty()) return tensor;
    if (types.size() > 1)
      check_tensor_count(model_, model_.outputs, types.size(), option("output_type"));
    const DataType type = types[types.size() > 1 ? output : 0];
    if (tensor.type_is_known ? type != tensor.type
                             : element_bytes(type) != element_bytes(tensor.type)) {
      throw Error(fmt::format("{} does not fit output {}, which is {}",
                              option("output_type", to_string(type)), output,
                              to_string(tensor.type)));
    }
    tensor.type = type;
    tensor.type_is_known = true;
    return tensor;
  }

  void choose_output_types() {
    for (std::size_t i = 0; i < model_.outputs.size(); ++i) {
      outputs_.push_back(output_tensor(i));
      if (result_.compared) outputs_[i].type = expected_[i].type;
      outputs_[i].type_is_known = true;
    }
  }

  void open_labels() {
    if (options_.labels.empty()) return;
    if (outputs_.empty() || (options_.inputs.empty() && model_.test_vectors.empty())) {
      throw Error(fmt::format("{} needs a model with an output, and {} in place of random inputs",
                              option("labels"), option("input")));
    }
    labels_.emplace(options_.labels, outputs_[0], result_.samples);
    result_.accuracy.emplace();
    if (outputs_.size() > 1) result_.notes.emplace_back("the accuracy is that of output 0");
  }

  void open_output_files() {
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      Shape shape = outputs_[i].shape;
      if (result_.is_data_set) {
        if (!shape.empty() && shape.front() == 1) shape.erase(shape.begin());
        shape.insert(shape.begin(), result_.samples);
      }
      output_files_.emplace_back(output_file(options_, i))
          .write(driver::npy_header_bytes(outputs_[i].type, shape));
    }
  }

  bool samples_are_independent() const {
    const sim::RtlOptions& rtl = options_.device.rtl;
    return !options_.keep_state && options_.record.empty() && rtl.units.empty() &&
           rtl.waves.empty();
  }

  // This process runs the first sample, so that the workers inherit the decoded weights, and the
  // last, whose profile the result has.
  void run_samples() {
    const std::int64_t last = result_.samples - 1;
    run_sample(0);
    if (options_.jobs > 1 && last > 2 && samples_are_independent()) {
      share_samples(1, last);
    } else {
      for (std::int64_t sample = 1; sample < last; ++sample) run_sample(sample);
    }
    if (last > 0) run_sample(last);
  }

  void run_sample(std::int64_t sample) {
    load_sample(sample);
    if (sample == 0 || !options_.keep_state) runner_.reset();
    const auto start = std::chrono::steady_clock::now();
    result_.outputs = runner_.run(inputs_);
    result_.host_seconds.back() += seconds_since(start);
    take_outputs(sample);
  }

  // Workers take batches of samples. A batch ends at a sample that faults, cannot be read or gives
  // a new finding, and this process runs the rest of it, so it sees just what it would see alone.
  void share_samples(std::int64_t first, std::int64_t end) {
    const std::int64_t size = batch_size(end - first, options_.jobs, result_.outputs);
    const auto range_of = [&](std::size_t batch) {
      const std::int64_t begin = first + static_cast<std::int64_t>(batch) * size;
      return std::pair(begin, std::min(begin + size, end));
    };
    const auto work = [&](std::size_t batch) {
      const auto [begin, stop] = range_of(batch);
      return run_batch(begin, stop);
    };
    const auto take = [&](std::size_t batch, const WorkOutcome& outcome) {
      ByteReader reader(as_byte_span(outcome.bytes), "a worker's answer");
      for (auto [sample, stop] = range_of(batch); sample < stop; ++sample) {
        reader.remaining() > 0 ? take_from_batch(sample, reader) : run_sample(sample);
      }
    };
    const double before = result_.host_seconds.back();
    const auto start = std::chrono::steady_clock::now();
    run_in_workers(ceil_div(end - first, size), work, take,
                   {.jobs = options_.jobs, .in_order = true});
    result_.host_seconds.back() = before + seconds_since(start);
  }

  std::string run_batch(std::int64_t begin, std::int64_t end) {
    std::string bytes;
    for (std::int64_t sample = begin; sample < end; ++sample) {
      const std::size_t findings = runner_.findings().size();
      std::vector<Array> outputs;
      try {
        load_inputs(sample);
        runner_.reset();
        outputs = runner_.run(inputs_);
      } catch (const std::exception&) {
        break;
      }
      if (runner_.findings().size() != findings) break;
      append_to_batch(bytes, sample_clipping_, outputs);
    }
    return bytes;
  }

  void take_from_batch(std::int64_t sample, ByteReader& reader) {
    loaded_sample_ = -1;
    read_from_batch(reader, sample_clipping_, result_.outputs);
    load_expected_outputs(sample);
    take_outputs(sample);
  }

  // Gets each sample in order, once result_.outputs are its own.
  void take_outputs(std::int64_t sample) {
    compare_outputs(sample);
    if (repeat_ == 0) {
      append_outputs();
      if (labels_) labels_->tally(sample, result_.outputs[0], *result_.accuracy);
      for (std::size_t i = 0; i < clipping_.size(); ++i) clipping_[i] += sample_clipping_[i];
      for (const Array& expected : expected_) result_.values_compared += expected.size();
    }
    if (options_.progress) {
      options_.progress(repeat_ * result_.samples + sample + 1, options_.repeat * result_.samples);
    }
  }

  void compare_outputs(std::int64_t sample) {
    refuse_unknown_outputs();
    bool mismatched = false;
    for (int i = 0; i < std::ssize(outputs_); ++i) {
      result_.outputs[i].type = outputs_[i].type;
      if (!comparing_) continue;
      auto mismatch = compare_output(i);
      mismatched = mismatched || mismatch;
      if (mismatch && result_.mismatches.size() < RunResult::kMaxMismatches) {
        result_.mismatches.push_back(
            {sample, expected_sources_[i]->name(sample), i, std::move(*mismatch)});
      }
    }
    result_.mismatched_samples += mismatched ? 1 : 0;
  }

  std::optional<Mismatch> compare_output(int output) {
    if (tolerances_.empty()) return compare(expected_[output], result_.outputs[output]);
    Array allowed = expected_[output];
    const std::int64_t tolerated = tolerances_[output].apply(allowed, result_.outputs[output]);
    if (result_.host_seconds.size() == 1) result_.tolerated_values += tolerated;
    return compare(allowed, result_.outputs[output]);
  }

  void refuse_unknown_outputs() const {
    if (!result_.compared && !labels_ && output_files_.empty()) return;
    for (std::size_t i = 0; i < model_.outputs.size(); ++i) {
      if (runner_.session().is_known(model_.outputs[i])) continue;
      throw Error(fmt::format(
          "{}: output {} depends on an operator that {} passed over, so it cannot be {}",
          model_.source, i, option("cpu", "skip"), output_files_.empty() ? "compared" : "written"));
    }
  }

  void append_outputs() {
    for (std::size_t i = 0; i < output_files_.size(); ++i) {
      output_files_[i].write(result_.outputs[i].bytes);
    }
  }

  Runner& runner_;
  const driver::Model& model_;
  const RunOptions& options_;
  Exclusions exclusions_;
  std::vector<Clipping> clipping_;  // by input: of the first repeat, and of the present sample
  std::vector<Clipping> sample_clipping_;
  TensorSources input_sources_;
  TensorSources expected_sources_;
  std::vector<driver::ModelTensor> outputs_;  // with their final types
  std::deque<PendingFile> output_files_;
  std::optional<Labels> labels_;
  std::int64_t loaded_sample_ = -1;
  std::vector<Array> inputs_;
  std::vector<Array> expected_;
  std::vector<Tolerance> tolerances_;  // by output, if there is one
  int repeat_ = 0;
  bool comparing_ = false;
  RunResult result_;
};

}  // namespace

std::string output_file(const RunOptions& options, std::size_t output) {
  return std::filesystem::path(options.output_directory) / fmt::format("output{}.npy", output);
}

RunResult run_data(Runner& runner, const RunOptions& options) {
  return DataRun(runner, options).run();
}

}  // namespace npusim::conformance
