#include "sim/rtl/unit_driver.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <utility>

#include "sim/rtl/bits.h"
#include "sim/rtl/vectors.h"
#include "sim/rtl/waveform.h"

namespace npusim::sim::cosim {
namespace {

constexpr int kResetCycles = 4;

}  // namespace

UnitDriver::UnitDriver(Session& session, const UnitSource& source, const rtl_abi::Module& module)
    : session_(session),
      unit_(source.plugin->unit),
      file_(source.file),
      module_(module),
      inputs_(module.input_words),
      outputs_(module.output_words),
      expected_(module.output_words) {}

UnitDriver::~UnitDriver() = default;

void UnitDriver::add_to(RtlUnitReport& report) const {
  if (clocked_) report.cycles += clocked_->cycles();
  for (const Channel& channel : responses_) report.transactions += channel.transfers;
  for (const auto& [reason, values] : bypassed_) report.bypassed[reason] += values;
}

void UnitDriver::close() {
  exporting_ = false;
  if (vectors_) std::exchange(vectors_, nullptr)->commit();
}

void UnitDriver::start_module() {
  const RtlOptions& options = session_.options;
  if (!options.export_directory.empty()) {
    vectors_ = std::make_unique<VectorFiles>(options.export_directory + "/" + label_, stimuli_,
                                             responses_);
    exporting_ = true;
  }
  clocked_.emplace(module_, static_cast<std::uint32_t>(options.seed),
                   !options.mismatch_waves.empty());
  if (session_.waves != nullptr) clocked_->trace(session_.waves->add_unit(label_));
}

// A failure is only shown here: registers start with random bits, which may trip assertions.
void UnitDriver::reset() {
  std::ranges::fill(inputs_, 0);
  for (int i = 0; i < kResetCycles; ++i) {
    if (const char* failure = clocked_->tick(inputs_.data(), outputs_.data(), session_.time++)) {
      fmt::print(stderr, "{} during reset: {}\n", label_, failure);
    }
  }
  inputs_[reset_word_] = 1;
  for (Channel& channel : responses_) channel.stalled = false;
}

bool UnitDriver::begin(std::string_view operation, std::uint32_t offset) {
  operation_ = operation;
  offset_ = offset;
  quiet_cycles_ = 0;
  if (!std::exchange(needs_reset_, true)) return false;
  if (clocked_) {
    exporting_ = false;  // the files cannot express a reset
  } else {
    start_module();
  }
  reset();
  return true;
}

void UnitDriver::pause() {
  if (session_.waves != nullptr) clocked_->flush();
}

void UnitDriver::end() {
  pause();
  needs_reset_ = false;
}

void UnitDriver::tick() {
  for (Channel& channel : responses_) inputs_[channel.ready] = channel.stalls.next() ? 0 : 1;
  if (const char* failure = clocked_->tick(inputs_.data(), outputs_.data(), session_.time++)) {
    broke_protocol(failure);
  }
  bool any_stalled = false;
  for (Channel& channel : responses_) {
    if (channel.stalled) check_held(channel);
    const bool valid = outputs_[channel.valid] != 0;
    channel.stalled = valid && inputs_[channel.ready] == 0;
    any_stalled |= channel.stalled;
    if (valid && !channel.stalled) {
      quiet_cycles_ = 0;
      ++channel.transfers;
      score(static_cast<int>(&channel - responses_.data()));
    }
  }
  if (any_stalled) held_outputs_ = outputs_;
  if (++quiet_cycles_ > kPatienceCycles) {
    broke_protocol(fmt::format("no transfer on any channel for {} cycles", kPatienceCycles));
  }
}

void UnitDriver::check_held(const Channel& channel) {
  if (outputs_[channel.valid] == 0) {
    broke_protocol(fmt::format("{0}_valid fell before {0}_ready", channel.name));
  }
  for (const Field& field : channel.payload) {
    const std::uint32_t* now = &outputs_[field.word];
    if (!std::equal(now, now + words_for(field.bits), &held_outputs_[field.word])) {
      broke_protocol(fmt::format("{} changed before {}_ready", field.name, channel.name));
    }
  }
}

void UnitDriver::send(int channel, std::uint64_t after) {
  Channel& stimulus = stimuli_[channel];
  if (exporting_) vectors_->add_stimulus(channel, stimulus, after, inputs_.data());
  while (responses_[0].transfers < after || stimulus.stalls.next()) tick();
  inputs_[stimulus.valid] = 1;
  do {
    tick();
  } while (outputs_[stimulus.ready] == 0);
  inputs_[stimulus.valid] = 0;
  quiet_cycles_ = 0;
}

void UnitDriver::await(int channel, std::uint64_t transfers) {
  while (responses_[channel].transfers < transfers) tick();
}

void UnitDriver::export_expected(int channel) {
  if (exporting_) vectors_->add_response(channel, responses_[channel], expected_.data());
}

void UnitDriver::broke_protocol(const std::string& what) {
  RtlMismatch mismatch = awaited();
  mismatch.actual = what;
  stop(std::move(mismatch));
}

void UnitDriver::unasked(std::string_view channel) {
  broke_protocol(fmt::format("a transfer on {} that no input called for", channel));
}

void UnitDriver::wrong_value(RtlMismatch mismatch) {
  if (session_.options.stop_at_mismatch) stop(std::move(mismatch));
  record(mismatch);
}

void UnitDriver::stop(RtlMismatch mismatch) {
  record(mismatch);
  pause();
  throw DeviceFault({.kind = FaultKind::RtlMismatch, .cause = mismatch.message()});
}

void UnitDriver::record(RtlMismatch& mismatch) {
  mismatch.unit = unit_;
  mismatch.operation = operation_;
  mismatch.offset = offset_;
  mismatch.cycle = clocked_->cycles() - 1;
  mismatch.seed = session_.options.seed;
  if (session_.first_mismatch) return;
  try {
    mismatch.waveform = write_mismatch_waves();
  } catch (const Error& error) {
    mismatch.waveform_problem = error.what();
  }
  session_.first_mismatch = mismatch;
}

std::string UnitDriver::write_mismatch_waves() {
  const std::string& path = session_.options.mismatch_waves;
  if (path.empty()) return {};
  if (!clocked_->has_history()) throw Error("a plug-in built for coverage keeps no history");
  Waveform waveform(path);
  clocked_->replay(waveform.add_unit(label_), stimuli_);
  waveform.commit();
  return path;
}

}  // namespace npusim::sim::cosim
