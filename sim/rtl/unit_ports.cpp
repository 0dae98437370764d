// Matches a module's ports with the ones that its unit must have.
#include <fmt/format.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <span>

#include "sim/rtl/unit_driver.h"

namespace npusim::sim::cosim {
namespace {

// Gives each channel back-pressure of its own, whichever other units are chosen.
std::uint64_t channel_seed(std::uint64_t seed, const std::string& name) {
  for (const char letter : name) {
    seed = (seed + letter) * 0x9E3779B97F4A7C15;
    seed ^= seed >> 31;
  }
  return seed;
}

}  // namespace

void UnitDriver::refuse(const std::string& problem) const {
  throw Error(fmt::format("{} cannot be the {} unit: {}", file_, unit_, problem));
}

const rtl_abi::Port& UnitDriver::find_port(const std::string& name, bool is_output) const {
  for (const rtl_abi::Port& port : std::span(module_.ports, module_.port_count)) {
    if (port.name == name && (port.is_output != 0) == is_output) return port;
  }
  refuse(fmt::format("it has no {} {}", is_output ? "output" : "input", name));
}

int UnitDriver::lanes_of(const std::string& port, int lane_bits) const {
  const int bits = static_cast<int>(find_port(port, false).bits);
  if (bits % lane_bits != 0) {
    refuse(fmt::format("{} has {} bits, which is no multiple of {}", port, bits, lane_bits));
  }
  return bits / lane_bits;
}

int UnitDriver::claim_port(const std::string& name, int bits, bool is_output) {
  const rtl_abi::Port& port = find_port(name, is_output);
  if (static_cast<int>(port.bits) != bits) {
    refuse(fmt::format("{} has {} bits instead of {}", name, port.bits, bits));
  }
  claimed_ports_.push_back(name);
  return static_cast<int>(port.word);
}

Channel UnitDriver::make_channel(const std::string& name, std::initializer_list<Field> payload,
                                 bool is_response) {
  const RtlOptions& options = session_.options;
  Channel channel = {name, claim_port(name + "_valid", 1, is_response),
                     claim_port(name + "_ready", 1, !is_response), payload,
                     Stalls(channel_seed(options.seed, unit_ + name), options.stall_percent)};
  for (Field& field : channel.payload) {
    field.name = name + "_" + field.name;
    field.word = claim_port(field.name, field.bits, is_response);
  }
  return channel;
}

void UnitDriver::add_stimulus(const std::string& name, std::initializer_list<Field> payload) {
  stimuli_.push_back(make_channel(name, payload, false));
}

void UnitDriver::add_response(const std::string& name, std::initializer_list<Field> payload) {
  responses_.push_back(make_channel(name, payload, true));
}

void UnitDriver::end_ports(const std::string& size) {
  label_ = unit_ + "_" + size;
  reset_word_ = claim_port("rst_n", 1, false);
  for (const rtl_abi::Port& port : std::span(module_.ports, module_.port_count)) {
    if (port.is_output == 0 && std::ranges::count(claimed_ports_, port.name) == 0) {
      refuse(fmt::format("nothing would drive its input {}; tie it off in a wrapper", port.name));
    }
  }
}

}  // namespace npusim::sim::cosim
