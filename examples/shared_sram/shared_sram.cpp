// What does a camera cost an inference? Both write and read one SRAM, through an arbiter. The model
// runs once for each data rate of the camera.
//
//   camera --+
//            +-- arbiter -- timing adapter -- SRAM
//   NPU -----+
//       +---------------- timing adapter -- flash
//
//   shared_sram MODEL.tflite      for an Ethos-U55, without CPU operators
#include <npusim/driver/model.h>
#include <npusim/model/registers.h>
#include <npusim/sim/memories.h>
#include <npusim/sim/npu.h>
#include <tlm_utils/simple_initiator_socket.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <deque>
#include <span>
#include <vector>

namespace {

namespace reg = npusim::reg;
namespace sim = npusim::sim;
using npusim::driver::Model;
using sc_core::sc_time;

constexpr std::uint64_t kFlashBase = 0x1000'0000;  // the constants, then the stream
constexpr std::uint64_t kSramBase = 0x2000'0000;   // the frame, then the model's regions
constexpr std::uint64_t kFrameBytes = std::uint64_t{320} * 240 * 2;
constexpr std::array<int, 5> kCameraMegabytesPerSecond = {0, 500, 1000, 2000, 3000};

std::uint64_t aligned(std::uint64_t bytes) { return (bytes + 63) / 64 * 64; }

// Writes a frame over and over, a burst at a time. It falls behind if the bus does not take them.
class Camera : public sc_core::sc_module, private tlm::tlm_mm_interface {
 public:
  tlm_utils::simple_initiator_socket<Camera, 64> socket{"socket"};
  std::uint64_t bytes_written = 0;

  SC_HAS_PROCESS(Camera);
  explicit Camera(const sc_core::sc_module_name& name) : sc_module(name) {
    socket.register_nb_transport_bw(this, &Camera::take_answer);
    SC_THREAD(run);
  }

  void set_rate(int megabytes_per_second) {
    rate_ = megabytes_per_second;
    rate_changed_.notify(sc_core::SC_ZERO_TIME);
  }

 private:
  void run() {
    for (std::uint64_t offset = 0;; offset = (offset + pixels_.size()) % kFrameBytes) {
      while (rate_ == 0) wait(rate_changed_);
      const sc_time next =
          sc_core::sc_time_stamp() + sc_time(1.0 * kBurstBytes / rate_, sc_core::SC_US);
      if (spare_.empty())
        spare_.push_back(&payloads_.emplace_back(static_cast<tlm_mm_interface*>(this)));
      tlm::tlm_generic_payload& payload = *spare_.back();
      spare_.pop_back();
      payload.acquire();
      payload.set_write();
      payload.set_address(kSramBase + offset);
      payload.set_data_ptr(pixels_.data());
      payload.set_data_length(kBurstBytes);
      payload.set_streaming_width(kBurstBytes);
      payload.set_dmi_allowed(false);
      payload.set_response_status(tlm::TLM_INCOMPLETE_RESPONSE);
      tlm::tlm_phase phase = tlm::BEGIN_REQ;
      sc_time delay;
      // The arbiter always answers on the backward path.
      socket->nb_transport_fw(payload, phase, delay);
      wait(granted_);
      while (payloads_.size() - spare_.size() >= kMostOutstanding) wait(freed_);
      if (next > sc_core::sc_time_stamp()) wait(next - sc_core::sc_time_stamp());
    }
  }

  tlm::tlm_sync_enum take_answer(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                                 sc_time& delay) {
    if (phase == tlm::END_REQ) {
      granted_.notify(delay);
      return tlm::TLM_ACCEPTED;
    }
    bytes_written += kBurstBytes;
    payload.release();
    return tlm::TLM_COMPLETED;
  }

  void free(tlm::tlm_generic_payload* payload) override {
    spare_.push_back(payload);
    freed_.notify(sc_core::SC_ZERO_TIME);
  }

  static constexpr unsigned kBurstBytes = 64;
  static constexpr std::size_t kMostOutstanding = 8;
  std::array<unsigned char, kBurstBytes> pixels_ = {};
  int rate_ = 0;
  std::deque<tlm::tlm_generic_payload> payloads_;
  std::vector<tlm::tlm_generic_payload*> spare_;
  sc_core::sc_event rate_changed_;
  sc_core::sc_event granted_;
  sc_core::sc_event freed_;
};

class Board : public sc_core::sc_module {
 public:
  bool succeeded = false;

  SC_HAS_PROCESS(Board);
  Board(const sc_core::sc_module_name& name, const Model& model, const sim::System& system)
      : sc_module(name),
        model_(model),
        stream_offset_(aligned(model.streams[0].constants.size())),
        period_(1 / system.clock_mhz, sc_core::SC_US),
        npu_("npu", model.config, system, {.timed = {.bus = sim::Bus::Tlm}}),
        arbiter_("arbiter", 2, period_),
        sram_timing_("sram_timing", system.ports[0], period_),
        flash_timing_("flash_timing", system.ports[1], period_),
        sram_("sram", kSramBase, region_offset(npusim::kRegionCount)),
        flash_("flash", kFlashBase, stream_offset_ + 4 * model.streams[0].words.size()) {
    cpu_.bind(npu_.registers);
    npu_.irq.bind(irq_);
    npu_.axi0.bind(arbiter_.inputs[0]);
    camera_.socket.bind(arbiter_.inputs[1]);
    arbiter_.output.bind(sram_timing_.input);
    sram_timing_.output.bind(sram_.socket);
    npu_.axi1.bind(flash_timing_.input);
    flash_timing_.output.bind(flash_.socket);

    const npusim::driver::NpuStream& stream = model.streams[0];
    std::ranges::copy(stream.constants, flash_.bytes().begin());
    std::memcpy(&flash_.bytes()[stream_offset_], stream.words.data(), 4 * stream.words.size());
    SC_THREAD(run);
  }

 private:
  std::uint64_t region_offset(int region) const {
    std::uint64_t offset = kFrameBytes;
    for (int i = 0; i < region; ++i) offset += aligned(model_.region_bytes[i]);
    return offset;
  }

  void run() {
    std::printf("camera MB/s  achieved     cycles    cost\n");
    std::vector<std::uint64_t> cycles;
    std::vector<std::uint8_t> first_results;
    for (const int rate : kCameraMegabytesPerSecond) {
      const std::span<std::uint8_t> regions = sram_.bytes().subspan(kFrameBytes);
      for (std::size_t i = 0; i < regions.size(); ++i)
        regions[i] = static_cast<std::uint8_t>(i * i % 251);
      camera_.set_rate(rate);
      // Each inference starts at the same point of both memories' pulses, so that they compare.
      const sc_time round = period_ * 4000;
      wait(round - sc_time::from_value(sc_core::sc_time_stamp().value() % round.value()));
      const std::uint64_t before = camera_.bytes_written;
      infer();
      if (npu_.fault()) {
        std::printf("%s\n", npu_.fault()->message().c_str());
        return sc_core::sc_stop();
      }
      const auto active = static_cast<double>(cycles.emplace_back(npu_.profile().active_cycles));
      const auto written = static_cast<double>(camera_.bytes_written - before);
      std::printf("%11d  %8.0f  %9.0f  %+5.1f%%\n", rate,
                  written / (active * period_.to_seconds()) / 1e6, active,
                  100 * (active / static_cast<double>(cycles[0]) - 1));
      if (first_results.empty()) first_results.assign(regions.begin(), regions.end());
      if (!std::ranges::equal(regions, first_results)) {
        std::printf("the camera has changed the results\n");
        return sc_core::sc_stop();
      }
    }
    succeeded = cycles.back() > cycles.front();
    sc_core::sc_stop();
  }

  void infer() {
    write(reg::RESET, 0);
    for (int i = 0; i < 4; ++i) write(reg::AXI_LIMIT(i), reg::default_axi_limit(model_.config));
    write(reg::QBASE, kFlashBase + stream_offset_);
    write(reg::QSIZE, 4 * model_.streams[0].words.size());
    write(reg::QCONFIG, reg::qconfig(npusim::MemoryMode::SharedSram));
    write(reg::REGIONCFG, reg::regioncfg(npusim::MemoryMode::SharedSram));
    write(reg::BASEP(0), kFlashBase);
    for (int region = 1; region < npusim::kRegionCount; ++region) {
      write(reg::BASEP(region), kSramBase + region_offset(region));
    }
    write(reg::CMD, reg::cmd::kRun);
    wait(irq_.posedge_event());
  }

  void write(std::uint32_t offset, std::uint64_t value) {
    auto word = static_cast<std::uint32_t>(value);
    tlm::tlm_generic_payload payload;
    payload.set_write();
    payload.set_address(offset);
    payload.set_data_ptr(reinterpret_cast<unsigned char*>(&word));
    payload.set_data_length(sizeof word);
    payload.set_streaming_width(sizeof word);
    sc_time delay;
    cpu_->b_transport(payload, delay);
  }

  const Model& model_;
  std::uint64_t stream_offset_;
  sc_time period_;
  tlm_utils::simple_initiator_socket<Board> cpu_{"cpu"};
  sc_core::sc_signal<bool> irq_{"irq"};
  sim::Npu64 npu_;
  Camera camera_{"camera"};
  sim::Arbiter<64> arbiter_;
  sim::TimingAdapter<64> sram_timing_;
  sim::TimingAdapter<64> flash_timing_;
  sim::Ram<64> sram_;
  sim::Ram<64> flash_;
};

}  // namespace

int sc_main(int argc, char* argv[]) {
  if (argc != 2) {
    std::fputs("usage: shared_sram MODEL.tflite\n", stderr);
    return 2;
  }
  try {
    const Model model = npusim::driver::load_model(argv[1]);
    if (model.streams.size() != 1 || model.steps.size() != 1 || model.config.axi_beat_bytes != 8) {
      throw npusim::Error("the model must be a single stream for an Ethos-U55");
    }
    Board board("board", model, sim::System::default_for(model.config));
    sc_core::sc_report_handler::set_verbosity_level(sc_core::SC_LOW);
    sc_core::sc_start();
    return board.succeeded ? 0 : 1;
  } catch (const npusim::Error& error) {
    std::fprintf(stderr, "shared_sram: %s\n", error.what());
    return 2;
  }
}
