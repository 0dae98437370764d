#include "traces/replayer.h"

#include <fmt/format.h>
#include <npusim/model/profile.h>
#include <npusim/model/registers.h>

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "model/core/geometry.h"
#include "traces/register_names.h"
#include "traces/results.h"
#include "traces/trace_file.h"

namespace npusim::traces {
namespace {

// Faults that the stream did not cause, and that a replay therefore need not repeat.
bool comes_from_outside(const std::optional<FaultKind>& fault) {
  return fault == FaultKind::CycleLimit || fault == FaultKind::Interrupted ||
         fault == FaultKind::RtlMismatch;
}

class Replayer final : public DeviceObserver {
 public:
  Replayer(EventReader& reader, Device& device, const ReplayOptions& options)
      : reader_(reader), device_(device), memory_(device.memory()), options_(options) {
    device.add_observer(*this);
  }
  ~Replayer() override { device_.remove_observer(*this); }
  Replayer(const Replayer&) = delete;
  Replayer& operator=(const Replayer&) = delete;

  ReplayResult run() {
    while (const std::optional<Event> event = reader_.next()) {
      // The rest is still read, so that a damaged trace is never taken for a whole one.
      if (result_.difference || result_.cut_short) continue;
      try {
        std::visit([this](const auto& alternative) { apply(alternative); }, *event);
      } catch (const Error& error) {
        throw Error(fmt::format("{}: {}", reader_.place(), error.what()));
      }
      ++result_.events;
    }
    if (!expected_.empty() || expected_end_) {
      throw Error(reader_.place() + ": the trace expects results, but never waits for them");
    }
    if (!result_.difference) require_a_check();
    return result_;
  }

  void on_issue(const Command& /*command*/) override { poisoned_ = {}; }

  void on_chained_result(const KernelOperation& /*operation*/,
                         std::span<const std::uint8_t> bytes) override {
    chained_ = bytes;
  }

  void on_complete(const Command& command) override {
    poisoned_ = {};
    const auto found = runs_.find(offset_of(command));
    if (found == runs_.end() || found->second.completed == found->second.places.size()) return;
    Expectation& expectation = expected_[found->second.places[found->second.completed++]];
    expectation.actual = result_of(command, memory_, chained_);
    if (expectation.met()) return;
    if (const auto* op = std::get_if<KernelOperation>(&command)) {
      const ByteRange written = bounds(op->ofm, Box::whole(op->ofm.shape));
      const StorageDescriptor* tensor = memory_.descriptor_at(written.begin);
      if (tensor != nullptr && tensor->range.contains(written)) expectation.tensor = tensor;
    }
    device_.interrupt();
  }

  void on_stream_end(const Fault* /*fault*/) override { stream_ended_ = true; }

 private:
  struct Expectation {
    ResultEvent recorded;
    std::uint64_t event = 0;
    std::size_t run = 0;  // how often its command is expected before it
    std::optional<ResultEvent> actual;
    const StorageDescriptor* tensor = nullptr;

    bool met() const {
      return actual && actual->hash == recorded.hash && actual->kind == recorded.kind;
    }
  };

  // The results of one command, of which a loop gives many.
  struct Runs {
    std::vector<std::size_t> places;  // in expected_
    std::size_t completed = 0;
  };

  void require_a_check() {
    const bool compared = result_.operations + result_.bytes_compared > 0 ||
                          result_.registers_compared > 0 || result_.fault || checked_ending_;
    result_.unchecked = awaits_run_ || !compared;
    if (awaits_run_) return differ("the trace starts a stream, and ends without waiting for it");
    if (!compared) differ("the trace has no result, compare or poll that checks the NPU");
  }

  void differ(std::string message) {
    result_.difference = {result_.events, result_.streams, std::nullopt,
                          fmt::format("{}: {}", reader_.place(), message)};
  }

  void differ(const Expectation& expectation) {
    const ResultEvent& recorded = expectation.recorded;
    std::string what = "did not run";
    if (expectation.actual && expectation.actual->kind != recorded.kind) {
      what = "is now a " + expectation.actual->kind;
    } else if (expectation.actual) {
      what = fmt::format(
          "wrote other bytes{} than were recorded (hash {:#018x}, recorded {:#018x})",
          expectation.tensor == nullptr ? "" : fmt::format(" to '{}'", expectation.tensor->name),
          expectation.actual->hash, recorded.hash);
    }
    if (const std::size_t runs = runs_.at(recorded.offset).places.size(); runs > 1) {
      what += fmt::format(", in its run {} of {}", expectation.run + 1, runs);
    }
    result_.difference = {expectation.event, result_.streams, recorded.offset,
                          fmt::format("stream {}: the {} at {:#x} {}", result_.streams,
                                      recorded.kind, recorded.offset, what)};
  }

  void require_mapped(std::uint64_t address, std::uint64_t bytes) const {
    if (bytes == 0 || memory_.find({address, address + bytes}) != nullptr) return;
    throw Error(fmt::format("no earlier 'map' covers the {} bytes at {:#x}", bytes, address));
  }

  void apply(const MapEvent& e) {
    memory_.map_at(e.name, e.address, e.bytes);
    names_.forget({e.address, e.address + e.bytes});
  }
  void apply(const UnmapEvent& e) {
    if (const Buffer* buffer = memory_.buffer_at(e.address)) poisoned_.erase(buffer->range);
    memory_.unmap(e.address);
  }

  // Bytes that still hold the poison are left alone, so that repeating a large one costs nothing.
  void apply(const PoisonEvent& e) {
    const ByteRange range = {e.address, e.address + e.bytes};
    require_mapped(e.address, e.bytes);
    std::uint64_t next = range.begin;
    poisoned_.for_each(range, [&](ByteRange kept, bool /*value*/) {
      memory_.poison({next, kept.begin});
      next = kept.end;
    });
    memory_.poison({next, range.end});
    poisoned_.assign(range, true);
  }

  void apply(const WriteEvent& e) {
    if (e.offset == reg::RESET) awaits_run_ = false;
    if (e.offset == reg::CMD && (e.value & reg::cmd::kRun) != 0) {
      if (!std::exchange(started_, true)) result_.registers_compared = 0;
      awaits_run_ = true;
    }
    device_.write32(e.offset, e.value);
  }

  void apply(const StreamEndEvent& e) { expected_end_ = e; }
  void apply(const ResultEvent& e) {
    std::vector<std::size_t>& places = runs_[e.offset].places;
    expected_.push_back({e, result_.events, places.size()});
    places.push_back(expected_.size() - 1);
  }

  void apply(const LoadEvent& e) {
    require_mapped(e.address, e.bytes.size());
    memory_.write(e.address, e.bytes);
    poisoned_.erase({e.address, e.address + e.bytes.size()});
  }

  void apply(const DescribeEvent& e) {
    if (descriptors_.contains(e.id)) throw Error(fmt::format("descriptor {} is in use", e.id));
    descriptors_.emplace(e.id, memory_.describe(e.descriptor));
    names_.add(e.descriptor);
  }

  void apply(const ReleaseEvent& e) {
    const auto entry = descriptors_.extract(e.id);
    if (!entry) throw Error(fmt::format("there is no descriptor {}", e.id));
    memory_.release(entry.mapped());
  }

  void apply(const CompareEvent& e) {
    require_mapped(e.address, e.bytes.size());
    std::vector<std::uint8_t> actual(e.bytes.size());
    memory_.read(e.address, actual);
    result_.bytes_compared += actual.size();
    if (actual == e.bytes) return;
    differ(describe_difference(e.address, e.bytes, actual, names_, "in the trace", "here"));
  }

  void apply(const PollEvent& e) {
    result_.registers_compared += e.mask != 0 ? 1 : 0;
    if (((device_.read32(e.offset) ^ e.value) & e.mask) == 0) return;
    run_device();
    if (result_.difference || result_.cut_short) return;
    const std::uint32_t value = device_.read32(e.offset);
    if (((value ^ e.value) & e.mask) == 0) return;
    differ(
        fmt::format("register {:#05x} {} stays {:#010x}, but the trace polls for {:#010x} under "
                    "mask {:#010x}",
                    e.offset, register_name(device_.config(), e.offset), value, e.value, e.mask));
  }

  void apply(const WaitEvent& e) {
    const bool raised = run_device();
    if (result_.difference || result_.cut_short || raised == e.raised) return;
    differ(raised ? "the device raised an IRQ, where the trace has it fall idle"
                  : "the trace waits for an IRQ, but the device is idle");
  }

  bool run_device() {
    stream_ended_ = false;
    awaits_run_ = false;
    const bool raised = device_.run_until_irq(options_.cycle_limit);
    const std::optional<Fault> fault = stream_ended_ ? device_.fault() : std::nullopt;
    check_results(fault.has_value());
    if (!result_.difference) check_ending(fault);
    expected_.clear();
    runs_.clear();
    expected_end_.reset();
    result_.streams += stream_ended_ && !result_.difference;
    return raised;
  }

  // Which operations finish ahead of a fault depends on the mode.
  void check_results(bool faulted) {
    const auto wrong = std::ranges::find_if(expected_, [&](const Expectation& expectation) {
      if (expectation.met()) ++result_.operations;
      return expectation.actual && !expectation.met();
    });
    if (wrong != expected_.end()) return differ(*wrong);
    for (const Expectation& expectation : expected_) {
      if (!expectation.actual && !faulted) return differ(expectation);
    }
  }

  void check_ending(const std::optional<Fault>& fault) {
    const std::optional<FaultKind> expected = expected_end_ ? expected_end_->fault : std::nullopt;
    result_.cut_short = comes_from_outside(expected);
    if (fault && (fault->kind != expected || fault->kind == FaultKind::RtlMismatch ||
                  (!result_.cut_short && fault->offset != expected_end_->offset))) {
      throw DeviceFault(*fault);
    }
    if (fault) result_.fault = fault;
    if (result_.cut_short) return;
    checked_ending_ = checked_ending_ || expected_end_;
    if (expected_end_ && (!stream_ended_ || (expected && !fault))) {
      return differ(fmt::format("stream {} {} in the trace, but {} here", result_.streams,
                                describe_ending(*expected_end_),
                                stream_ended_ ? "ends at STOP" : "does not end"));
    }
    if (expected_end_ && expected_end_->cycles) {
      result_.recorded_cycles = result_.recorded_cycles.value_or(0) + *expected_end_->cycles;
    }
    if (const Profile* profile = stream_ended_ ? device_.profile() : nullptr) {
      result_.cycles = result_.cycles.value_or(0) + profile->active_cycles;
    }
  }

  EventReader& reader_;
  Device& device_;
  Memory& memory_;
  ReplayOptions options_;
  ReplayResult result_;
  TensorNames names_;
  std::map<std::uint64_t, DescriptorId> descriptors_;  // the trace's ids to the device's
  std::vector<Expectation> expected_;                  // in program order
  std::map<std::uint32_t, Runs> runs_;                 // by offset
  std::span<const std::uint8_t> chained_;
  std::optional<StreamEndEvent> expected_end_;
  bool stream_ended_ = false;
  bool started_ = false;     // any stream
  bool awaits_run_ = false;  // a stream was started, and no time has passed since
  bool checked_ending_ = false;
  RangeMap<bool> poisoned_;
};

}  // namespace

ReplayResult replay_events(EventReader& reader, Device& device, const ReplayOptions& options) {
  return Replayer(reader, device, options).run();
}

ReplayResult replay(const std::filesystem::path& path, Device& device,
                    const ReplayOptions& options) {
  TraceFile reader(path);
  if (reader.config() != device.config()) {
    throw Error(fmt::format("{}: was recorded on {}, and cannot run on {}", path.string(),
                            reader.config().name(), device.config().name()));
  }
  return replay_events(reader, device, options);
}

}  // namespace npusim::traces
