#include <fmt/format.h>
#include <npusim/model/debugger.h>
#include <npusim/model/stream.h>

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "model/core/family.h"
#include "model/debugger/operands.h"
#include "model/debugger/snapshot_log.h"
#include "model/device/kernel_runner.h"

namespace npusim {

// Bytes as they were before a command wrote them.
struct SavedBytes {
  std::uint8_t* place;
  std::vector<std::uint8_t> bytes;
};

namespace {

// Puts the saved bytes back for as long as it lives.
class TurnedBack {
 public:
  explicit TurnedBack(std::vector<SavedBytes>& saved) : saved_(saved) {
    std::ranges::for_each(saved_, trade);
  }
  ~TurnedBack() { std::for_each(saved_.rbegin(), saved_.rend(), trade); }
  TurnedBack(const TurnedBack&) = delete;
  TurnedBack& operator=(const TurnedBack&) = delete;

 private:
  static void trade(SavedBytes& saved) {
    std::swap_ranges(saved.bytes.begin(), saved.bytes.end(), saved.place);
  }

  std::vector<SavedBytes>& saved_;
};

}  // namespace

class Debugger::State {
 public:
  explicit State(Device& device)
      : log(device),
        config(device.config()),
        family(family_of(config)),
        runner_(family.weights(), 1) {
    restart();
  }

  void restart() {
    frontend = family.make_frontend(config);
    kernel.reset();
    datapath.emplace(config);
    stream = -1;
    in_stream_ = false;
    command.reset();
    fault.reset();
  }

  // Reads the next command, and stops before it.
  bool arrive() {
    chained_input.clear();
    if (kernel)
      chained_input.assign(kernel->chained_result().begin(), kernel->chained_result().end());
    command.reset();
    kernel.reset();
    fault.reset();
    overwritten.clear();
    when = When::Before;
    if (!in_stream_ && stream + 1 == std::ssize(log.streams())) {
      if (!log.is_full()) return false;
      throw Error(fmt::format("the debugger keeps {} bytes of memory, which ended after stream {}",
                              SnapshotLog::kMostBytes, stream));
    }
    return without_fault([&] {
      if (!in_stream_) open_stream(log.streams()[++stream]);
      const Command& next = frontend->next();
      command = next;
      cycles_ += family.minimum_cycles(config, next);
      if (cycles_ > kDefaultCycleLimit)
        throw DeviceFault(
            {.kind = FaultKind::CycleLimit, .cause = "the stream exceeds the default cycle limit"});
      if (const auto* op = std::get_if<KernelOperation>(&next)) {
        kernel = datapath->prepare(*op, *address_space_);
      } else if (const auto* dma = std::get_if<DmaOperation>(&next); dma != nullptr && dma->index) {
        frontend->read_indices(*address_space_);
        command = next;
      }
    });
  }

  bool is_pending() const { return command && when == When::Before && !fault; }

  bool execute() {
    return without_fault([&] {
      if (kernel) {
        const FeatureMap& ofm = kernel->operation().ofm;
        if (kernel->overlaps_input()) save_tiles(ofm.stored());
        runner_.run(*kernel);
      } else if (const auto* dma = std::get_if<DmaOperation>(&*command)) {
        if (!dma->destination.shram && dma->total_bytes() > 0) save(bounds(*dma, dma->destination));
        datapath->transfer(*dma, *address_space_);
      } else if (const auto* signal = std::get_if<Signal>(&*command)) {
        if (signal->kind == Signal::Kind::Stop) in_stream_ = false;
        if (signal->kind == Signal::Kind::Branch) {
          frontend->branch(*signal, datapath->result_flag(), kDefaultCycleLimit);
        }
      }
      when = When::After;
    });
  }

  template <typename Wanted>
  const Wanted& command_as(const char* what) const {
    if (!command) throw Error("the debugger stands at no command; step first");
    const auto* wanted = std::get_if<Wanted>(&*command);
    if (wanted == nullptr) throw Error(fmt::format("this {} is no {}", kind_name(*command), what));
    return *wanted;
  }

  const Kernel& prepared() const {
    command_as<KernelOperation>("kernel operation");
    if (!kernel) throw Error(fmt::format("the operation cannot run: {}", fault->message()));
    return *kernel;
  }

  SnapshotLog log;
  NpuConfig config;
  const Family& family;
  std::unique_ptr<Frontend> frontend;
  std::optional<Datapath> datapath;
  std::optional<Memory> memory;
  int stream = -1;
  When when = When::Before;
  std::optional<Command> command;
  std::optional<Kernel> kernel;
  std::optional<Fault> fault;
  std::vector<std::uint8_t> chained_input;
  std::vector<SavedBytes> overwritten;

 private:
  // A fault ends the stream.
  template <typename Work>
  bool without_fault(const Work& work) {
    try {
      work();
    } catch (const DeviceFault& error) {
      fault = command ? located(error.fault(), *command) : error.fault();
      in_stream_ = false;
    }
    return !fault;
  }

  void open_stream(const LoggedStream& logged) {
    memory.emplace(config.address_bits, no_observers_);
    for (const auto& [buffer, bytes] : logged.images) {
      memory->map_at(buffer.name, buffer.range.begin, buffer.range.size());
      memory->write(buffer.range.begin, *bytes);
    }
    for (const auto& [id, descriptor] : logged.descriptors) memory->describe(descriptor);
    setup_ = logged.setup;
    address_space_.emplace(*memory, setup_);
    if (logged.after_reset) {
      frontend->reset();
      datapath->reset();
    }
    cycles_ = 0;
    in_stream_ = true;
    const Access access = {.what = "command stream",
                           .range = {setup_.address, setup_.address + setup_.bytes}};
    frontend->start(setup_, {address_space_->resolve(access), setup_.bytes});
  }

  void save(ByteRange range) {
    if (std::uint8_t* place = memory->find(range)) {
      overwritten.push_back({place, {place, place + range.size()}});
    }
  }

  void save_tiles(const FeatureMap& map) {
    for (int tile = 0; tile < 4; ++tile) {
      if (const Box box = tile_box(map, tile); !box.empty()) save(tile_bounds(map, box));
    }
  }

  const std::vector<DeviceObserver*> no_observers_;
  StreamSetup setup_;
  std::optional<MemoryAddressSpace> address_space_;
  KernelRunner runner_;
  bool in_stream_ = false;
  std::uint64_t cycles_ = 0;  // a lower bound, as in fast mode
};

Debugger::Debugger(Device& device) : state_(std::make_unique<State>(device)) {}
Debugger::~Debugger() = default;

void Debugger::detach() { state_->log.detach(); }
void Debugger::restart() { state_->restart(); }
const Command* Debugger::command() const { return state_->command ? &*state_->command : nullptr; }
Debugger::When Debugger::when() const { return state_->when; }
int Debugger::stream() const { return std::max(state_->stream, 0); }
const std::optional<Fault>& Debugger::fault() const { return state_->fault; }

bool Debugger::step() { return (state_->is_pending() || state_->arrive()) && state_->execute(); }

bool Debugger::run_to(const std::function<bool(const Command&)>& wanted, When when) {
  if (state_->is_pending()) {
    // The stop after the command at which it stands is still to come.
    const bool stops_here = when == When::After && wanted(*state_->command);
    if (!state_->execute()) return false;
    if (stops_here) return true;
  }
  while (state_->arrive()) {
    const bool found = wanted(*state_->command);
    if (found && when == When::Before) return true;
    if (!state_->execute()) return false;
    if (found) return true;
  }
  return false;
}

std::map<std::string, std::uint64_t> Debugger::registers() const {
  std::map<std::string, std::uint64_t> values;
  for (const isa::CommandSpec& spec : state_->family.commands().all()) {
    if (spec.name.starts_with("SET_") && spec.exists_on(state_->config.product)) {
      values.emplace(spec.name.substr(4), state_->frontend->registers()[spec.code]);
    }
  }
  return values;
}

Array Debugger::operand(Operand which) const {
  State& state = *state_;
  std::optional<TurnedBack> before;
  if (which != Operand::Ofm && which != Operand::Destination) before.emplace(state.overwritten);
  const auto input = [&](const FeatureMap& map, std::optional<int> scalar) {
    if (scalar) return Array::from_integers(map.type, {}, std::vector<std::int64_t>{*scalar});
    return read_feature_map(map, *state.memory, state.chained_input);
  };
  if (which == Operand::Source || which == Operand::Destination) {
    const auto& dma = state.command_as<DmaOperation>("DMA");
    return read_dma_side(dma, which == Operand::Source ? dma.source : dma.destination,
                         *state.memory, state.datapath->shram());
  }
  const auto& op = state.command_as<KernelOperation>("kernel operation");
  switch (which) {
    case Operand::Ifm:
      return input(op.ifm, op.ifm_scalar);
    case Operand::Ifm2:
      if (!op.has_ifm2_map() && !op.ifm2_scalar) {
        throw Error(fmt::format("{} has no IFM2", to_string(op.kind)));
      }
      return input(op.ifm2, op.ifm2_scalar);
    case Operand::Ofm:
      return read_feature_map(op.ofm, *state.memory,
                              state.when == When::After ? state.kernel->chained_result()
                                                        : std::span<const std::uint8_t>());
    case Operand::Accumulators:
      return compute_accumulators(state.prepared());
    case Operand::Weights:
      return weights_of(state.prepared());
    case Operand::Scaling:
      return scaling_of(state.prepared());
    default:
      return table_of(state.prepared());
  }
}

std::string Debugger::tensor_name(Operand which) const {
  std::optional<std::uint64_t> address;
  if (const auto* op = std::get_if<KernelOperation>(command())) {
    if (which == Operand::Ifm && op->reads_ifm()) address = op->ifm.address(0, 0, 0);
    if (which == Operand::Ifm2 && op->reads_ifm2()) address = op->ifm2.address(0, 0, 0);
    if (which == Operand::Ofm && op->writes_ofm()) address = op->ofm.address(0, 0, 0);
  } else if (const auto* dma = std::get_if<DmaOperation>(command())) {
    const DmaSide& side = which == Operand::Source ? dma->source : dma->destination;
    if ((which == Operand::Source || which == Operand::Destination) && !side.shram) {
      address = dma->run_address(side, 0, 0);
    }
  }
  const StorageDescriptor* tensor = address ? state_->memory->descriptor_at(*address) : nullptr;
  return tensor != nullptr ? tensor->name : "";
}

std::string Debugger::describe() const {
  std::string text =
      fault() ? fmt::format("stream {} faults: {}\n", stream(), fault()->message()) : "";
  if (command() == nullptr) return fault() ? text : "at no command\n";
  std::string tensors;
  for (const auto& [which, label] :
       {std::pair(Operand::Ifm, "ifm"), std::pair(Operand::Ifm2, "ifm2"),
        std::pair(Operand::Ofm, "ofm"), std::pair(Operand::Source, "source"),
        std::pair(Operand::Destination, "destination")}) {
    const std::string name = tensor_name(which);
    if (!name.empty()) tensors += fmt::format(", {} in '{}'", label, name);
  }
  return text + fmt::format("stream {}, {} offset {:#x}{}\n{}\n", stream(),
                            when() == When::Before ? "before" : "after", offset_of(*command()),
                            tensors, to_string(*command()));
}

}  // namespace npusim
