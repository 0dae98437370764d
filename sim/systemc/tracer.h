#pragma once

#include <algorithm>
#include <deque>
#include <string>
#include <systemc>
#include <utility>
#include <vector>

#include "sim/units/pipeline.h"

namespace npusim::sim {

// Keeps the variables that sc_trace() follows. It reads the modules' probes whenever one may have
// changed, and costs nothing until it is added to a file.
class Tracer final : public sc_core::sc_module, private Probes {
 public:
  Tracer(const sc_core::sc_module_name& name, Pipeline& pipeline)
      : sc_module(name), pipeline_(pipeline) {
    SC_METHOD(sample);
    sensitive << pipeline.clock().changed() << due_;
    dont_initialize();
  }

  // The signals go under `scope`, with a scope for each module.
  void add_to(sc_core::sc_trace_file* file, const std::string& scope) {
    files_.push_back({file, scope});
    pipeline_.clock().traced = true;
    if (elaborated_) declare();
  }

 private:
  struct Signal {
    std::string name;
    int bits = 0;
    sc_dt::uint64 value = 0;
    bool flag = false;
  };
  struct File {
    sc_core::sc_trace_file* file;
    std::string scope;
  };

  SC_HAS_PROCESS(Tracer);

  // Probes look through ports, which are not bound before this.
  void end_of_elaboration() override {
    elaborated_ = true;
    if (!files_.empty()) declare();
  }

  void declare() {
    modules_ = pipeline_.probed();
    read_probes();
    for (const File& each : std::exchange(files_, {})) {
      for (const Signal& signal : signals_) {
        const std::string path = each.scope + "." + signal.name;
        signal.bits == 1 ? sc_core::sc_trace(each.file, signal.flag, path)
                         : sc_core::sc_trace(each.file, signal.value, path, signal.bits);
      }
    }
  }

  void sample() {
    read_probes();
    due_.cancel();
    if (next_change_ != kNever && pipeline_.clock().running()) {
      due_.notify(pipeline_.clock().time_until(next_change_));
    }
  }

  void read_probes() {
    now_ = pipeline_.clock().cycle_at(sc_core::sc_time_stamp());
    next_change_ = kNever;
    next_signal_ = 0;
    for (const auto& [module_name, module] : modules_) {
      module_name_ = module_name;
      module->probe(now_, *this);
    }
  }

  void add(const char* signal_name, int bits, std::uint64_t value) override {
    if (next_signal_ == signals_.size()) {
      signals_.push_back({std::string(module_name_) + "." + signal_name, bits});
    }
    Signal& signal = signals_[next_signal_++];
    signal.value = value & ((std::uint64_t{1} << bits) - 1);
    signal.flag = value != 0;
  }

  void changes_at(Cycle time) override {
    if (time > now_) next_change_ = std::min(next_change_, time);
  }

  Pipeline& pipeline_;
  std::vector<std::pair<const char*, const Probed*>> modules_;
  std::vector<File> files_;  // that have yet to be told of the signals
  bool elaborated_ = false;
  std::deque<Signal> signals_;
  sc_core::sc_event due_;

  Cycle now_ = 0;
  Cycle next_change_ = kNever;
  std::size_t next_signal_ = 0;
  const char* module_name_ = "";
};

}  // namespace npusim::sim
