#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/model/error.h>
#include <npusim/sim/design.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <vector>

#include "model/base/errors.h"
#include "model/base/files.h"
#include "model/base/json.h"

namespace npusim::sim {
namespace {

constexpr int kDesignFormatVersion = 1;
constexpr std::size_t kMaxDesignFileBytes = 1 << 16;
constexpr double kMinRate = 0.01;
constexpr double kMaxRate = 100;

struct SizeField {
  std::string_view name;
  std::optional<int> Design::*value;
  int min;
  int max;
};
constexpr std::array<SizeField, 5> kSizeFields = {{
    {"axi_beat_bytes", &Design::axi_beat_bytes, 4, 64},
    {"dmas_in_flight", &Design::dmas_in_flight, 1, 64},
    {"input_buffers", &Design::input_buffers, 1, 64},
    {"accumulator_buffers", &Design::accumulator_buffers, 1, 64},
    {"weight_buffer_bytes", &Design::weight_buffer_bytes, 128, 1 << 22},
}};

struct RateField {
  std::string_view name;
  double Design::*value;
};
constexpr std::array<RateField, 3> kRateFields = {{
    {"mac_rate", &Design::mac_rate},
    {"output_rate", &Design::output_rate},
    {"decoder_rate", &Design::decoder_rate},
}};

Error bad_size(const SizeField& field, const std::string& value) {
  return Error(fmt::format("{} is {:.40}; it must be a whole number from {} to {}", field.name,
                           value, field.min, field.max));
}

Error bad_rate(const RateField& field, const std::string& value) {
  return Error(fmt::format("{} is {:.40}; it must be a number from {} to {}", field.name, value,
                           kMinRate, kMaxRate));
}

void set_design_field(Design& design, const std::string& key, const Json& value) {
  std::vector<std::string_view> known;
  for (const SizeField& field : kSizeFields) {
    known.push_back(field.name);
    if (field.name != key) continue;
    const double number = value.is_number() ? value.get<double>() : -1;
    if (number < field.min || number > field.max || number != std::floor(number)) {
      throw bad_size(field, json_text(value));
    }
    design.*field.value = static_cast<int>(number);
    return;
  }
  for (const RateField& field : kRateFields) {
    known.push_back(field.name);
    if (field.name != key) continue;
    if (!value.is_number()) throw bad_rate(field, json_text(value));
    design.*field.value = value.get<double>();
    return;
  }
  throw Error(fmt::format("unknown key '{:.40}' in the design; its keys are {}", key,
                          fmt::join(known, ", ")));
}

}  // namespace

Design Design::from_json(std::string_view text) {
  const Json json = parse_json(text);
  if (!json.is_object()) throw Error("a design must be a JSON object");
  if (json.contains("format_version") && json.at("format_version") != kDesignFormatVersion) {
    throw Error(fmt::format("format_version is {:.40}, and this npusim reads version {}",
                            json_text(json.at("format_version")), kDesignFormatVersion));
  }
  Design design;
  for (const auto& item : json.items()) {
    if (item.key() != "format_version") set_design_field(design, item.key(), item.value());
  }
  design.validate();
  return design;
}

Design Design::load(const std::string& file_or_text) {
  if (file_or_text.empty()) return {};
  const bool is_text = file_or_text.starts_with('{');
  const std::string text = is_text ? file_or_text : read_text(file_or_text, kMaxDesignFileBytes);
  return with_context(is_text ? "the design" : file_or_text, [&] { return from_json(text); });
}

void Design::validate() const {
  for (const SizeField& field : kSizeFields) {
    const std::optional<int>& value = this->*field.value;
    if (value && (*value < field.min || *value > field.max))
      throw bad_size(field, std::to_string(*value));
  }
  if (axi_beat_bytes && !std::has_single_bit(static_cast<unsigned>(*axi_beat_bytes))) {
    throw Error(
        fmt::format("axi_beat_bytes is {}; it must be 4, 8, 16, 32 or 64", *axi_beat_bytes));
  }
  for (const RateField& field : kRateFields) {
    const double value = this->*field.value;
    if (!(value >= kMinRate && value <= kMaxRate)) throw bad_rate(field, fmt::to_string(value));
  }
}

std::string Design::to_json() const {
  Json json = {{"format_version", kDesignFormatVersion}};
  for (const SizeField& field : kSizeFields) {
    if (const std::optional<int>& value = this->*field.value)
      json[std::string(field.name)] = *value;
  }
  for (const RateField& field : kRateFields) {
    if (this->*field.value != 1) json[std::string(field.name)] = this->*field.value;
  }
  return json_text(json, 2);
}

}  // namespace npusim::sim
