#include <npusim/model/profile.h>
#include <npusim/traces/recorder.h>

#include <algorithm>
#include <exception>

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

  void on_complete(const Command& command) override {
    if (options_.results) results_.push_back(result_of(command, device_.memory()));
  }
  void on_stream_end(const Fault* fault) override {
    if (!options_.results) return;
    end_ = fault == nullptr ? StreamEndEvent{} : StreamEndEvent{fault->kind, fault->offset};
  }

 private:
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
    std::ranges::sort(results_, {}, &ResultEvent::offset);
    const Profile* profile = end_ ? device_.profile() : nullptr;
    for (ResultEvent& result : results_) {
      if (profile != nullptr) {
        const auto timed = std::ranges::lower_bound(profile->operations, result.offset, {},
                                                    &OperationProfile::offset);
        if (timed != profile->operations.end() && timed->offset == result.offset) {
          result.start = timed->start;
          result.end = timed->end;
        }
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
  std::vector<ResultEvent> results_;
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
