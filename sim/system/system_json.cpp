#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/model/error.h>
#include <npusim/sim/system.h>

#include <algorithm>
#include <cmath>

#include "model/base/errors.h"
#include "model/base/json.h"
#include "sim/system/port_fields.h"

namespace npusim::sim {
namespace {

constexpr int kSystemFormatVersion = 1;
constexpr std::array<const char*, 2> kPortKeys = {"axi0", "axi1"};
// The same two, as an NPU with several ports of each kind names them.
constexpr std::array<const char*, 2> kKindKeys = {"sram", "ext"};

void check_keys(const Json& object, std::string_view where,
                const std::vector<std::string_view>& required,
                const std::vector<std::string_view>& optional = {}) {
  if (!object.is_object()) throw Error(fmt::format("{} must be a JSON object", where));
  for (const auto& item : object.items()) {
    if (std::ranges::count(required, item.key()) + std::ranges::count(optional, item.key()) == 0) {
      throw Error(fmt::format("unknown key '{}' in {}; its keys are {}", item.key(), where,
                              fmt::join(required, ", ")));
    }
  }
  for (const std::string_view key : required) {
    if (!object.contains(std::string(key)))
      throw Error(fmt::format("{} lacks the key '{}'", where, key));
  }
}

PortTiming port_from_json(const Json& object, std::string_view where) {
  std::vector<std::string_view> keys(kPortFields.size());
  std::ranges::transform(kPortFields, keys.begin(), &PortField::name);
  check_keys(object, where, keys);

  PortTiming port;
  for (const PortField& field : kPortFields) {
    const Json& value = object.at(field.name);
    const double number = value.is_number() ? value.get<double>() : -1;
    if (number < 0 || number > kMaxPortValue || number != std::floor(number)) {
      throw Error(fmt::format("{}.{} is {:.40}; it must be a whole number from 0 to {}", where,
                              field.name, value.dump(), kMaxPortValue));
    }
    port.*field.value = static_cast<int>(number);
  }
  return port;
}

}  // namespace

System System::from_json(std::string_view text) {
  const Json json = with_context("it is neither a Vela configuration nor a JSON system",
                                 [&] { return parse_json(text); });
  if (json.contains("format_version") && json.at("format_version") != kSystemFormatVersion) {
    throw Error(fmt::format("format_version is {:.40}, and this npusim reads version {}",
                            json.at("format_version").dump(), kSystemFormatVersion));
  }
  const auto& keys =
      json.contains(kKindKeys[0]) || json.contains(kKindKeys[1]) ? kKindKeys : kPortKeys;
  check_keys(json, "the system", {"clock_mhz", keys[0], keys[1]}, {"format_version", "name"});
  if (!json.at("clock_mhz").is_number()) throw Error("clock_mhz must be a number");
  if (json.contains("name") && !json.at("name").is_string()) throw Error("name must be a string");

  System system = {json.value("name", ""), json.at("clock_mhz").get<double>()};
  for (std::size_t i = 0; i < kPortKeys.size(); ++i) {
    system.ports[i] = port_from_json(json.at(keys[i]), keys[i]);
  }
  system.validate();
  return system;
}

std::string System::to_json() const {
  Json json = {{"format_version", kSystemFormatVersion}, {"name", name}, {"clock_mhz", clock_mhz}};
  for (std::size_t i = 0; i < kPortKeys.size(); ++i) {
    for (const PortField& field : kPortFields)
      json[kPortKeys[i]][field.name] = ports[i].*field.value;
  }
  return json_text(json, 2);
}

}  // namespace npusim::sim
