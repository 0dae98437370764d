#include <npusim/model/profile.h>
#include <npusim/traces/recorder.h>

#include <algorithm>
#include <exception>
#include <map>
#include <utility>
#include <vector>

#include "traces/binary_form.h"
#include "traces/register_names.h"
#include "traces/results.h"

namespace npusim::traces {

class Recorder::Observer final : public DeviceObserver {
 public:
  Observer(Device& device, const std::filesystem::path& path, const RecorderOptions& options)
      : device_(device), options_(options), writer_(make_binary_writer(path, device.config())) {
    write_snapshot();
    device.add_observer(*this);
  }
  ~Observer() override { device_.remove_observer(*this); }
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;

  void finish() {
    if (failure_) std::rethrow_exception(failure_);
    writer_->finish();
  }

  template <typename ImageEvent>
  void write_image(std::uint64_t address, std::span<const std::uint8_t> bytes) {
    for (std::size_t done = 0; done < bytes.size(); done += kMaxImageBytes) {
      const auto piece = bytes.subspan(done, std::min(kMaxImageBytes, bytes.size() - done));
      write(ImageEvent{address + done, {piece.begin(), piece.end()}});
    }
  }

  void on_register_read(std::uint32_t offset, std::uint32_t value) override {
    const bool checked = options_.results;
    write(PollEvent{
        offset, value,
        checked ? repeatable_bits(device_.config(), offset, device_.fault().has_value()) : 0});
  }
  void on_register_write(std::uint32_t offset, std::uint32_t value) override {
    write(WriteEvent{offset, value});
  }
  void on_wait_for_irq(bool raised) override {
    write_results();
    write(WaitEvent{raised});
  }

  void on_map(const Buffer& buffer) override {
    write(MapEvent{buffer.range.begin, buffer.range.size(), buffer.name.substr(0, kMaxNameBytes)});
  }
  void on_unmap(const Buffer& buffer) override { write(UnmapEvent{buffer.range.begin}); }
  void on_host_write(std::uint64_t address, std::span<const std::uint8_t> bytes) override {
    write_image<LoadEvent>(address, bytes);
  }
  void on_host_read(std::uint64_t address, std::span<const std::uint8_t> bytes) override {
    if (options_.results) write_image<CompareEvent>(address, bytes);
  }
  void on_poison(ByteRange range) override { write(PoisonEvent{range.begin, range.size()}); }
  void on_describe(DescriptorId id, const StorageDescriptor& descriptor) override {
    DescribeEvent event = {id, descriptor};
    if (descriptor.name.size() > kMaxNameBytes) event.descriptor.name.resize(kMaxNameBytes);
    write(std::move(event));
  }
  void on_release(DescriptorId id, const StorageDescriptor& /*descriptor*/) override {
    write(ReleaseEvent{id});
  }

  void on_stream_start(const StreamSetup& /*setup*/) override {
    issued_ = 0;
    running_.clear();
  }
  void on_issue(const Command& command) override {
    if (std::holds_alternative<Wait>(command) || std::holds_alternative<Signal>(command)) return;
    if (options_.results) running_.emplace_back(offset_of(command), issued_++);
  }
  void on_chained_result(const KernelOperation& /*operation*/,
                         std::span<const std::uint8_t> bytes) override {
    chained_ = bytes;
  }
  void on_complete(const Command& command) override {
    const auto oldest = std::ranges::find(running_, offset_of(command), &Issue::first);
    if (oldest == running_.end()) return;
    results_.emplace(oldest->second, result_of(command, device_.memory(), chained_));
    running_.erase(oldest);
  }
  void on_stream_end(const Fault* fault) override {
    if (!options_.results) return;
    end_ = fault == nullptr ? StreamEndEvent{} : StreamEndEvent{fault->kind, fault->offset};
  }

 private:
  // A command's offset, and how many operations and DMAs the stream issued before it. A loop issues
  // one offset many times.
  using Issue = std::pair<std::uint32_t, std::size_t>;

  // Handlers must not throw, so the first failure waits for finish().
  void write(const Event& event) {
    if (failure_) return;
    try {
      writer_->write(event);
    } catch (const std::exception&) {
      failure_ = std::current_exception();
    }
  }

  void write_snapshot() {
    const Memory& memory = device_.memory();
    for (const Buffer& buffer : memory.buffers()) {
      on_map(buffer);
      on_host_write(buffer.range.begin, {memory.find(buffer.range), buffer.range.size()});
    }
    for (const auto& [id, descriptor] : memory.descriptors()) on_describe(id, descriptor);
  }

  // In program order, which is the same in both modes.
  void write_results() {
    const Profile* profile = end_ ? device_.profile() : nullptr;
    for (auto& [index, result] : results_) {
      if (profile != nullptr && index < profile->operations.size() &&
          profile->operations[index].offset == result.offset) {
        result.start = profile->operations[index].start;
        result.end = profile->operations[index].end;
      }
      write(std::move(result));
    }
    results_.clear();
    if (profile != nullptr) end_->cycles = profile->active_cycles;
    if (end_) write(*end_);
    end_.reset();
  }

  Device& device_;
  RecorderOptions options_;
  std::unique_ptr<EventWriter> writer_;
  std::size_t issued_ = 0;
  std::vector<Issue> running_;
  std::span<const std::uint8_t> chained_;
  std::map<std::size_t, ResultEvent> results_;  // by their place in the order of issue
  std::optional<StreamEndEvent> end_;
  std::exception_ptr failure_;
};

Recorder::Recorder(Device& device, const std::filesystem::path& path,
                   const RecorderOptions& options)
    : observer_(std::make_unique<Observer>(device, path, options)) {}

Recorder::~Recorder() = default;

void Recorder::expect(std::uint64_t address, std::span<const std::uint8_t> bytes) {
  if (!observer_) throw Error("the recording has already been finished");
  observer_->write_image<CompareEvent>(address, bytes);
}

void Recorder::finish() {
  const std::unique_ptr<Observer> observer = std::move(observer_);
  if (observer) observer->finish();
}

}  // namespace npusim::traces
