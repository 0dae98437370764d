// Where the sanitizer is silent about a removed wait, the wait must be shown to be needless. The
// proof uses none of the sanitizer's code: it lists the pairs of commands that only that wait
// ordered, and checks byte by byte that neither touches what the other writes. Such commands
// commute, so no schedule can change the output.
#include <fmt/format.h>
#include <npusim/driver/session.h>
#include <npusim/model/sanitizer.h>
#include <npusim/model/stream.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "conformance/sources/tflite/host_executor.h"
#include "model/core/family.h"
#include "tools/measure/experiments/experiments.h"

namespace npusim::experiments {
namespace {

using CommandPair = std::pair<std::size_t, std::size_t>;  // indices, the earlier first

using Offsets = std::vector<std::uint32_t>;  // ascending

// The pairs that may run at once if the waits at `skipped` are left out. A chain counts as one
// operation, and a conditional branch as a reader of the last.
std::set<CommandPair> unordered_pairs(const NpuConfig& config, const std::vector<Command>& commands,
                                      const Offsets& skipped) {
  using Queue = std::deque<std::vector<std::size_t>>;
  std::set<CommandPair> pairs;
  Queue kernels;
  Queue dmas;
  const auto keep = [](Queue& queue, int count) {
    while (std::ssize(queue) > count) queue.pop_front();
  };
  const auto pair_with = [&](const Queue& queue, std::size_t later) {
    for (const auto& members : queue) {
      for (const std::size_t earlier : members) pairs.emplace(earlier, later);
    }
  };
  for (std::size_t i = 0; i < commands.size(); ++i) {
    if (std::ranges::binary_search(skipped, offset_of(commands[i]))) continue;
    if (const auto* wait = std::get_if<Wait>(&commands[i])) {
      keep(wait->queue == Wait::Queue::Dma ? dmas : kernels, wait->outstanding);
    } else if (std::holds_alternative<DmaOperation>(commands[i])) {
      keep(dmas, config.dmas_in_flight - 1);
      pair_with(kernels, i);
      if (!family_of(config).ordering().dmas_run_in_order()) pair_with(dmas, i);
      dmas.push_back({i});
    } else if (const auto* op = std::get_if<KernelOperation>(&commands[i])) {
      if (!op->continues_chain()) {
        keep(kernels, 1);
        kernels.emplace_back();
      }
      pair_with(dmas, i);
      pair_with(kernels, i);
      kernels.back().push_back(i);
    } else if (std::get<Signal>(commands[i]).conditional) {
      pair_with(kernels, i);
    }
  }
  return pairs;
}

// Every byte of a command, by region; SHRAM comes after the regions.
class TouchedBytes {
 public:
  TouchedBytes(const NpuConfig& config, const Command& command) {
    if (const auto* dma = std::get_if<DmaOperation>(&command)) {
      add(*dma, dma->source, kRead);
      add(*dma, dma->destination, kWritten);
      if (const auto& index = dma->index) {
        add(index->region.index, index->offset, 4 * dma->indices.size(), kRead);
      }
      return;
    }
    const auto& op = std::get<KernelOperation>(command);
    if (op.reads_ifm()) add(op.ifm, kRead);
    if (op.reads_ifm2()) add(op.ifm2, kRead);
    if (op.writes_ofm()) add(op.ofm, kWritten);
    for (const auto& spans : {op.weights, op.more_weights, op.scales}) {
      for (const RegionSpan& span : spans) add(span.region.index, span.offset, span.bytes, kRead);
    }
    add(kRegionCount, family_of(config).on_chip().table(config, op).begin, op.table_bytes(), kRead);
    const bool takes_all = config.shram_kib == 16 && !op.uses_table();
    add(kRegionCount, 0, takes_all ? config.shram_bytes() : config.table_address(0), kWritten);
  }

  // Kernel operations write memory in order, and never ahead of an earlier one's reads.
  bool commutes_with(const TouchedBytes& other, bool both_kernels) const {
    for (std::size_t region = 0; region < marks_.size(); ++region) {
      const std::vector<std::uint8_t>& a = marks_[region];
      const std::vector<std::uint8_t>& b = other.marks_[region];
      for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
        const bool read_after_write = (a[i] & kWritten) != 0 && (b[i] & kRead) != 0;
        const bool write_after_read = (a[i] & kRead) != 0 && (b[i] & kWritten) != 0;
        const bool both_write = (a[i] & b[i] & kWritten) != 0;
        if (read_after_write || (write_after_read && (!both_kernels || region == kRegionCount)) ||
            (both_write && !both_kernels)) {
          return false;
        }
      }
    }
    return true;
  }

 private:
  static constexpr std::uint8_t kRead = 1;
  static constexpr std::uint8_t kWritten = 2;

  void add(int region, std::uint64_t offset, std::uint64_t bytes, std::uint8_t mark) {
    std::vector<std::uint8_t>& marks = marks_.at(region);
    if (marks.size() < offset + bytes) marks.resize(offset + bytes);
    for (std::uint64_t i = 0; i < bytes; ++i) marks[offset + i] |= mark;
  }
  void add(const FeatureMap& map, std::uint8_t mark) {
    for (int y = 0; y < map.shape.height; ++y) {
      for (int x = 0; x < map.shape.width; ++x) {
        for (int c = 0; c < map.shape.depth; ++c) {
          add(map.region.index, map.address(y, x, c) - map.region.base, element_bytes(map.type),
              mark);
        }
      }
    }
  }
  void add(const DmaOperation& dma, const DmaSide& side, std::uint8_t mark) {
    for (int run = 0; run < dma.planes * dma.rows; ++run) {
      add(side.shram ? kRegionCount : side.region.index,
          dma.run_address(side, run / dma.rows, run % dma.rows) - side.region.base, dma.bytes,
          mark);
    }
  }

  std::array<std::vector<std::uint8_t>, kRegionCount + 1> marks_;
};

bool provably_needless(const NpuConfig& config, const std::vector<Command>& commands,
                       const Offsets& waits) {
  const std::set<CommandPair> before = unordered_pairs(config, commands, {});
  return std::ranges::all_of(
      unordered_pairs(config, commands, waits), [&](const CommandPair& pair) {
        const Command& earlier = commands[pair.first];
        const Command& later = commands[pair.second];
        const auto* op = std::get_if<KernelOperation>(&later);
        const bool both_kernels = op != nullptr && std::holds_alternative<KernelOperation>(earlier);
        if (before.contains(pair) || (both_kernels && op->block_dependency == 0)) return true;
        if (std::holds_alternative<Signal>(later)) return false;
        return TouchedBytes(config, earlier)
            .commutes_with(TouchedBytes(config, later), both_kernels);
      });
}

// Runs a model with words left out of one stream. The device is kept for its decoded weights.
class WaitRemover {
 public:
  explicit WaitRemover(const Subject& subject)
      : subject_(subject), device_(make_fast_device(subject.model->config)) {}

  // In the order in which they ran, and so with every round of a loop.
  std::vector<Command> commands_of(std::size_t stream) {
    struct Listener : DeviceObserver {
      void on_stream_start(const StreamSetup& /*setup*/) override { streams.emplace_back(); }
      void on_issue(const Command& command) override { streams.back().push_back(command); }
      std::vector<std::vector<Command>> streams;
    } listener;
    device_->add_observer(listener);
    reports(stream, {});
    device_->remove_observer(listener);
    return listener.streams.at(stream);
  }

  bool reports(std::size_t stream, const Offsets& offsets) {
    std::vector<std::uint32_t>& words = subject_.model->streams[stream].words;
    const std::vector<std::uint32_t> original = words;
    for (const Command& command : decode_stream(device_->config(), original)) {
      const auto* branch = std::get_if<Signal>(&command);
      if (branch == nullptr || branch->kind != Signal::Kind::Branch) continue;
      words[branch->offset / 4 + 1] -=
          4 * (std::ranges::lower_bound(offsets, branch->target) - offsets.begin());
    }
    for (auto offset = offsets.rbegin(); offset != offsets.rend(); ++offset) {
      words.erase(words.begin() + *offset / 4);
    }
    const Sanitizer sanitizer(*device_);
    driver::Session(*subject_.model, *device_, {.host = conformance::make_host_executor()})
        .run(subject_.inputs);
    words = original;
    return !sanitizer.findings().empty();
  }

 private:
  const Subject& subject_;
  std::unique_ptr<Device> device_;
};

struct WaitTally {
  int streams = 0;
  int noisy = 0;  // with all their waits
  int with_dma_waits = 0;
  int reported_without_dma_waits = 0;
  int needless_dma_waits = 0;  // streams that need none of theirs
  int with_waits = 0;
  int reported = 0;
  int needless = 0;
  int missed = 0;
};

void try_stream(const Subject& subject, std::size_t stream, bool one_by_one, WaitRemover& remover,
                WaitTally& tally) {
  const NpuConfig& config = subject.model->config;
  const std::vector<Command> commands = remover.commands_of(stream);
  const auto fail = [&](const std::string& what) {
    fmt::print("FAIL {}, stream {}: {}\n", subject.path, stream, what);
  };
  ++tally.streams;
  if (remover.reports(stream, {})) {
    ++tally.noisy;
    return fail("there are findings with every wait in place");
  }

  std::map<std::uint32_t, Wait> waits;
  for (const Command& command : commands) {
    if (const auto* wait = std::get_if<Wait>(&command)) waits.emplace(wait->offset, *wait);
  }
  Offsets dma_waits;
  for (const auto& [offset, wait] : waits) {
    if (wait.queue == Wait::Queue::Dma) dma_waits.push_back(offset);
    if (!one_by_one) continue;
    if (remover.reports(stream, {offset})) {
      ++tally.reported;
    } else if (provably_needless(config, commands, {offset})) {
      ++tally.needless;
    } else {
      ++tally.missed;
      fail(fmt::format("no finding without the {} at {:#x}", kind_name(wait), offset));
    }
  }
  tally.with_waits += !waits.empty();
  if (dma_waits.empty()) return;
  ++tally.with_dma_waits;
  if (remover.reports(stream, dma_waits)) {
    ++tally.reported_without_dma_waits;
  } else if (provably_needless(config, commands, dma_waits)) {
    ++tally.needless_dma_waits;
  } else {
    fail("no finding without any DMA_WAIT");
  }
}

}  // namespace

bool remove_waits(std::span<const std::string> files, bool one_by_one) {
  WaitTally tally;
  for (const std::string& file : files) {
    const Subject subject(file);
    WaitRemover remover(subject);
    for (std::size_t i = 0; i < subject.model->streams.size(); ++i)
      try_stream(subject, i, one_by_one, remover, tally);
  }
  fmt::print("as compiled: {} of {} streams have findings\n", tally.noisy, tally.streams);
  fmt::print("all DMA waits removed, in {} streams: {} reported, {} proven needless\n",
             tally.with_dma_waits, tally.reported_without_dma_waits, tally.needless_dma_waits);
  if (one_by_one) {
    fmt::print("one wait removed, in {} streams: {} reported, {} proven needless, {} missed\n",
               tally.with_waits, tally.reported, tally.needless, tally.missed);
  }
  return tally.noisy == 0 && tally.missed == 0 &&
         tally.reported_without_dma_waits + tally.needless_dma_waits == tally.with_dma_waits;
}

}  // namespace npusim::experiments
