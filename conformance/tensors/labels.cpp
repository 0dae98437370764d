#include "conformance/tensors/labels.h"

#include <fmt/format.h>
#include <npusim/driver/files.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>

#include "conformance/tensors/tensor_fit.h"
#include "driver/formats/file_kind.h"
#include "model/base/errors.h"
#include "model/base/parse_number.h"
#include "model/base/text.h"
#include "model/base/user_text.h"

namespace npusim::conformance {
namespace {

constexpr std::uint64_t kMaxLabelFileBytes = 256 << 20;
constexpr std::int64_t kTopRanks = 5;

bool is_class_number(double value) {
  return value >= 0 && value <= INT32_MAX && value == std::floor(value);
}

std::vector<std::int64_t> one_hot_labels(const Array& array) {
  const std::int64_t classes = array.shape[1];
  std::vector<std::int64_t> labels(array.shape[0]);
  for (std::int64_t row = 0; row < std::ssize(labels); ++row) {
    int marks = 0;
    for (std::int64_t column = 0; column < classes; ++column) {
      const double value = array.real(row * classes + column);
      if (value == 0) continue;
      labels[row] = column;
      marks += value == 1 ? 1 : 2;
    }
    if (marks != 1) {
      throw Error(fmt::format("row {} is not one-hot; give one class number for each sample", row));
    }
  }
  return labels;
}

std::vector<std::int64_t> labels_of_array(Array array) {
  if (array.size() == 0) return {};
  std::erase(array.shape, 1);
  if (array.shape.size() == 2) return one_hot_labels(array);
  if (array.shape.size() > 2) {
    throw Error("labels have one dimension, or two if they are one-hot, but these have more");
  }
  std::vector<std::int64_t> labels(array.size());
  for (std::int64_t i = 0; i < array.size(); ++i) {
    if (!is_class_number(array.real(i))) {
      throw Error(fmt::format("label {} is {}, which is no class number", i, array.real(i)));
    }
    labels[i] = static_cast<std::int64_t>(array.real(i));
  }
  return labels;
}

std::vector<std::string_view> words_between(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> words;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(separators), text.size());
    if (end > 0) words.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return words;
}

// numpy.savetxt writes 3 as 3.000000000000000000e+00.
std::optional<double> number_in(std::string_view word) { return parse_as<double>(word); }

// One column, under any lines of words, or else one row.
std::vector<std::int64_t> labels_of_text(std::string_view text) {
  std::vector<std::int64_t> labels;
  int rows = 0;
  for (const std::string_view line : words_between(text, "\r\n")) {
    const std::vector<std::string_view> cells = words_between(line, ",;\t \"[]");
    if (cells.empty() || cells[0].starts_with('#')) continue;
    if (rows == 0 && !number_in(cells[0])) continue;
    for (const std::string_view cell : cells) {
      const std::optional<double> value = number_in(cell);
      if (!value || !is_class_number(*value)) {
        throw Error(
            fmt::format("label {} is '{:.40}', which is no class number", labels.size(), cell));
      }
      labels.push_back(static_cast<std::int64_t>(*value));
    }
    if (++rows > 1 && std::ssize(labels) > rows) {
      throw Error("it has several columns; keep only the one with the class numbers");
    }
  }
  if (labels.empty()) {
    throw Error(
        "no line starts with a class number; give one number for each sample, without the names of "
        "classes or files");
  }
  return labels;
}

bool holds_class_number(DataType type, std::int64_t elements) {
  return elements == 1 && !is_float(type) && element_bytes(type) >= 4;
}

double share_of_samples(std::int64_t count, const Accuracy& accuracy) {
  return static_cast<double>(count) /
         static_cast<double>(std::max<std::int64_t>(accuracy.samples, 1));
}

}  // namespace

std::vector<std::int64_t> parse_labels(std::span<const std::uint8_t> file) {
  if (driver::file_kind(file) == driver::FileKind::Npy) {
    return labels_of_array(driver::parse_npy(file));
  }
  return labels_of_text(plain_text(as_text(file)));
}

Labels::Labels(const std::string& path, const driver::ModelTensor& scores, std::int64_t samples) {
  const std::int64_t classes = element_count(scores.shape);
  const bool is_number = holds_class_number(scores.type, classes);
  if (!is_number && (classes < 2 || std::ranges::max(scores.shape) != classes)) {
    throw Error(fmt::format("{} needs a first output with one score for each class, but '{}' is {}",
                            option("labels"), scores.name,
                            type_and_shape(scores.type, scores.shape)));
  }
  const driver::Bytes file = driver::read_file(path, kMaxLabelFileBytes);
  with_context(path, [&] {
    labels_ = parse_labels(file);
    if (std::ssize(labels_) != samples) {
      throw Error(fmt::format("it has {}, but the inputs have {}", counted(labels_.size(), "label"),
                              counted(samples, "sample")));
    }
    const auto highest = std::ranges::max_element(labels_);
    if (!is_number && highest != labels_.end() && *highest >= classes) {
      throw Error(fmt::format("label {} is {}, but the model's classes are 0 to {}",
                              highest - labels_.begin(), *highest, classes - 1));
    }
  });
}

void Labels::tally(std::int64_t sample, const Array& scores, Accuracy& accuracy) const {
  const std::int64_t label = labels_[sample];
  ++accuracy.samples;
  if (holds_class_number(scores.type, scores.size())) {
    accuracy.first += scores.integer(0) == label ? 1 : 0;
    return;
  }
  const double own = scores.real(label);
  std::int64_t ahead = 0;
  for (std::int64_t other = 0; other < scores.size(); ++other) {
    // A NaN on either side counts against the label.
    const bool behind = other < label ? scores.real(other) < own : scores.real(other) <= own;
    ahead += behind ? 0 : 1;
  }
  accuracy.first += ahead == 0 ? 1 : 0;
  if (scores.size() > kTopRanks) {
    accuracy.among_five = accuracy.among_five.value_or(0) + (ahead < kTopRanks ? 1 : 0);
  }
}

std::string accuracy_summary(const Accuracy& accuracy) {
  std::string text = fmt::format("accuracy: top-1 {:.2f}% ({} of {})",
                                 100 * share_of_samples(accuracy.first, accuracy),
                                 grouped(accuracy.first), grouped(accuracy.samples));
  if (accuracy.among_five) {
    text += fmt::format(", top-5 {:.2f}%", 100 * share_of_samples(*accuracy.among_five, accuracy));
  }
  return text + '\n';
}

Json accuracy_json(const Accuracy& accuracy) {
  return {{"top1", share_of_samples(accuracy.first, accuracy)},
          {"top5",
           accuracy.among_five ? Json(share_of_samples(*accuracy.among_five, accuracy)) : Json()},
          {"correct", accuracy.first},
          {"samples", accuracy.samples}};
}

}  // namespace npusim::conformance
