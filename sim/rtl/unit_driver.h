#pragma once

#include <npusim/sim/rtl.h>

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/rtl/channel.h"
#include "sim/rtl/clocked_module.h"
#include "sim/rtl/plugins.h"

namespace npusim::sim::cosim {

class VectorFiles;
class Waveform;

// What the drivers of one co-simulation share.
struct Session {
  RtlOptions options;
  Waveform* waves = nullptr;
  std::uint64_t time = 0;  // cycles of all units; they take turns
  std::optional<RtlMismatch> first_mismatch;
};

// Clocks one module, drives its channels under back-pressure, and checks their protocol. A
// subclass knows what the transfers mean: it sends the stimulus and scores the responses.
class UnitDriver {
 public:
  // A unit that transfers nothing for this long has hung.
  static constexpr int kPatienceCycles = 10'000;

  virtual ~UnitDriver();
  UnitDriver(const UnitDriver&) = delete;
  UnitDriver& operator=(const UnitDriver&) = delete;

  // Whether the module has the size that this NPU's unit has.
  virtual bool suits(const NpuConfig& config) const = 0;
  void add_to(RtlUnitReport& report) const;
  // Writes the exported transactions, and records no more. Throws Error.
  void close();

 protected:
  // The constructor and all that describes ports throw Error for a module that does not fit.
  UnitDriver(Session& session, const UnitSource& source, const rtl_abi::Module& module);

  // How many lanes of `lane_bits` an input has.
  int lanes_of(const std::string& port, int lane_bits) const;
  // Channels are numbered as they are added. The fields come without the channel's prefix.
  void add_stimulus(const std::string& name, std::initializer_list<Field> payload);
  void add_response(const std::string& name, std::initializer_list<Field> payload);
  // `size` tells the sizes of a unit apart in files and scopes.
  void end_ports(const std::string& size);
  [[noreturn]] void refuse(const std::string& problem) const;

  std::uint32_t* input(int channel, int field) {
    return &inputs_[stimuli_[channel].payload[field].word];
  }
  const std::uint32_t* output(int channel, int field) const {
    return &outputs_[responses_[channel].payload[field].word];
  }
  // The model's response, which score() fills in and then exports.
  std::uint32_t* expected(int channel, int field) {
    return &expected_[responses_[channel].payload[field].word];
  }
  void export_expected(int channel);

  // Work for one command goes between begin() and end(); pause() lets another unit run meanwhile.
  // Returns whether the module had to be reset: at first, and after work that did not end.
  bool begin(std::string_view operation, std::uint32_t offset);
  void pause();
  void end();
  // Offers the channel's payload once response channel 0 has had `after` transfers, and returns
  // when it is taken.
  void send(int channel, std::uint64_t after = 0);
  void await(int channel, std::uint64_t transfers);
  std::uint64_t transfers(int channel) const { return responses_[channel].transfers; }
  void bypass(const std::string& reason, std::uint64_t values) { bypassed_[reason] += values; }

  // Both take the coordinate, inputs and results. The first may return, if the options say so.
  void wrong_value(RtlMismatch mismatch);
  [[noreturn]] void stop(RtlMismatch mismatch);
  [[noreturn]] void unasked(std::string_view channel);

 private:
  // Checks the transfer that a response channel has just made.
  virtual void score(int channel) = 0;
  // The coordinate, inputs and expected result of the oldest transaction that is not answered.
  virtual RtlMismatch awaited() const = 0;

  const rtl_abi::Port& find_port(const std::string& name, bool is_output) const;
  int claim_port(const std::string& name, int bits, bool is_output);
  Channel make_channel(const std::string& name, std::initializer_list<Field> payload,
                       bool is_response);
  void start_module();
  void reset();
  void tick();
  void check_held(const Channel& channel);
  [[noreturn]] void broke_protocol(const std::string& what);
  void record(RtlMismatch& mismatch);
  std::string write_mismatch_waves();

  Session& session_;
  std::string unit_;
  std::string file_;
  std::string label_;  // "mac_2x8"
  const rtl_abi::Module& module_;
  std::vector<std::string> claimed_ports_;
  std::vector<Channel> stimuli_;
  std::vector<Channel> responses_;
  int reset_word_ = 0;

  std::optional<ClockedModule> clocked_;  // from the first use
  std::vector<std::uint32_t> inputs_;
  std::vector<std::uint32_t> outputs_;
  std::vector<std::uint32_t> held_outputs_;  // of the last cycle with a stalled response
  std::vector<std::uint32_t> expected_;
  int quiet_cycles_ = 0;
  bool needs_reset_ = true;
  std::string_view operation_;
  std::uint32_t offset_ = 0;

  std::map<std::string, std::uint64_t> bypassed_;
  std::unique_ptr<VectorFiles> vectors_;
  bool exporting_ = false;
};

}  // namespace npusim::sim::cosim
