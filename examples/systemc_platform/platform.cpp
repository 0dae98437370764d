// An Ethos-U55 in a SystemC platform of its own: a flash, an SRAM, and a CPU that programs the
// registers as Arm's driver does. The NPU copies an image out of flash and max-pools it.
//
//   systemc_platform [--no-dmi | --record FILE.trace]
#include <npusim/model/registers.h>
#include <npusim/model/stream.h>
#include <npusim/sim/npu.h>
#include <npusim/traces/recorder.h>
#include <tlm_utils/simple_initiator_socket.h>
#include <tlm_utils/simple_target_socket.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

namespace {

namespace reg = npusim::reg;

constexpr std::uint64_t kFlashBase = 0x1000'0000;
constexpr std::uint64_t kSramBase = 0x2000'0000;
constexpr std::uint64_t kMemoryBytes = 0x1'0000;
constexpr std::uint64_t kStreamOffset = 0x8000;  // in flash, behind the image
constexpr std::uint64_t kOutputOffset = 0x8000;  // in SRAM, behind the image's copy
constexpr int kFlashRegion = 0;
constexpr int kSramRegion = 1;
constexpr npusim::Shape3 kImage = {32, 32, 16};
constexpr npusim::Shape3 kPooled = {16, 16, 16};

class Ram : public sc_core::sc_module {
 public:
  tlm_utils::simple_target_socket<Ram> socket{"socket"};
  std::vector<std::uint8_t> bytes = std::vector<std::uint8_t>(kMemoryBytes);
  int transactions = 0;

  Ram(const sc_core::sc_module_name& name, std::uint64_t base, bool dmi)
      : sc_module(name), base_(base) {
    socket.register_b_transport(this, &Ram::transport);
    if (dmi) socket.register_get_direct_mem_ptr(this, &Ram::grant_dmi);
  }

 private:
  void transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& /*delay*/) {
    const std::uint64_t offset = payload.get_address() - base_;
    if (offset >= kMemoryBytes || payload.get_data_length() > kMemoryBytes - offset) {
      return payload.set_response_status(tlm::TLM_ADDRESS_ERROR_RESPONSE);
    }
    if (payload.is_read()) {
      std::memcpy(payload.get_data_ptr(), &bytes[offset], payload.get_data_length());
    } else {
      std::memcpy(&bytes[offset], payload.get_data_ptr(), payload.get_data_length());
    }
    ++transactions;
    payload.set_response_status(tlm::TLM_OK_RESPONSE);
  }

  bool grant_dmi(tlm::tlm_generic_payload& /*payload*/, tlm::tlm_dmi& dmi) {
    dmi.set_dmi_ptr(bytes.data());
    dmi.set_start_address(base_);
    dmi.set_end_address(base_ + kMemoryBytes - 1);
    dmi.allow_read_write();
    return true;
  }

  std::uint64_t base_;
};

class Cpu : public sc_core::sc_module {
 public:
  tlm_utils::simple_initiator_socket<Cpu> socket{"socket"};
  sc_core::sc_in<bool> irq{"irq"};
  bool succeeded = false;

  SC_HAS_PROCESS(Cpu);
  Cpu(const sc_core::sc_module_name& name, const npusim::NpuConfig& config,
      std::uint32_t stream_bytes)
      : sc_module(name), config_(config), stream_bytes_(stream_bytes) {
    SC_THREAD(run);
  }

 private:
  void run() {
    if (read(reg::CONFIG) != config_.config_word()) return;
    reset();
    start_counting();
    start();
    wait(irq.posedge_event());
    write(reg::CMD, read(reg::CMD) | reg::cmd::kClearIrq);

    const std::uint32_t status = read(reg::STATUS);
    succeeded = (status & reg::status::kCmdEndReached) && !(status & reg::status::kFaults);
    std::printf("IRQ at %s: STATUS %#x, QREAD %u, %u active cycles, %u beats read from flash\n",
                sc_core::sc_time_stamp().to_string().c_str(), status, read(reg::QREAD),
                read(reg::PMEVCNTR(0)), read(reg::PMEVCNTR(1)));
  }

  void reset() {
    write(reg::RESET, 0);
    while (read(reg::STATUS) & reg::status::kResetStatus) wait(10, sc_core::SC_NS);
    read(reg::PROT);
    for (int i = 0; i < 4; ++i) write(reg::AXI_LIMIT(i), reg::default_axi_limit(config_));
  }

  void start_counting() {
    write(reg::PMEVTYPER(0), static_cast<std::uint32_t>(reg::PmuEvent::NpuActive));
    write(reg::PMEVTYPER(1), static_cast<std::uint32_t>(reg::PmuEvent::Axi1ReadBeats));
    write(reg::PMCNTENSET, 0b11);
    write(reg::PMCR, reg::pmcr::kEnable);
  }

  void start() {
    write(reg::QBASE, kFlashBase + kStreamOffset);
    write(reg::QSIZE, stream_bytes_);
    write(reg::QCONFIG, reg::qconfig(npusim::MemoryMode::SharedSram));
    write(reg::BASEP(kFlashRegion), kFlashBase);
    write(reg::BASEP(kSramRegion), kSramBase);
    write(reg::REGIONCFG, reg::regioncfg(npusim::MemoryMode::SharedSram));
    write(reg::CMD, read(reg::CMD) | reg::cmd::kRun);
  }

  std::uint32_t read(std::uint32_t offset) { return access(tlm::TLM_READ_COMMAND, offset, 0); }
  void write(std::uint32_t offset, std::uint32_t value) {
    access(tlm::TLM_WRITE_COMMAND, offset, value);
  }

  std::uint32_t access(tlm::tlm_command command, std::uint32_t offset, std::uint32_t value) {
    tlm::tlm_generic_payload payload;
    payload.set_command(command);
    payload.set_address(offset);
    payload.set_data_ptr(reinterpret_cast<unsigned char*>(&value));
    payload.set_data_length(sizeof value);
    payload.set_streaming_width(sizeof value);
    sc_core::sc_time delay = sc_core::SC_ZERO_TIME;
    socket->b_transport(payload, delay);
    if (payload.is_response_error()) SC_REPORT_ERROR(name(), payload.get_response_string().c_str());
    return value;
  }

  npusim::NpuConfig config_;
  std::uint32_t stream_bytes_;
};

std::vector<std::uint32_t> pooling_stream(const npusim::NpuConfig& config) {
  using npusim::FeatureMap;
  npusim::StreamWriter writer(config);
  writer.add(npusim::DmaOperation{.source = {{kFlashRegion}},
                                  .destination = {{kSramRegion}},
                                  .bytes = static_cast<std::uint64_t>(kImage.elements())});
  writer.add(npusim::Wait{.queue = npusim::Wait::Queue::Dma});
  writer.add(npusim::KernelOperation{
      .kind = npusim::OpKind::MaxPool,
      .ifm = FeatureMap::dense(kSramRegion, 0, npusim::DataType::UInt8, kImage),
      .ofm = FeatureMap::dense(kSramRegion, kOutputOffset, npusim::DataType::UInt8, kPooled),
      .window = {.height = 2, .width = 2, .stride_y = 2, .stride_x = 2},
      .block = {4, 4, 16},
      .shram = {.ifm_end = 6, .accumulator_start = 14}});
  writer.add(npusim::Signal{});
  return writer.words();
}

int count_wrong_outputs(const std::uint8_t* image, const std::uint8_t* pooled) {
  const int row = kImage.width * kImage.depth;
  int wrong = 0;
  for (int y = 0; y < kPooled.height; ++y) {
    for (int x = 0; x < kPooled.width; ++x) {
      for (int c = 0; c < kPooled.depth; ++c) {
        const std::uint8_t* corner = &image[2 * y * row + 2 * x * kImage.depth + c];
        wrong += *pooled++ != std::max({corner[0], corner[kImage.depth], corner[row],
                                        corner[row + kImage.depth]});
      }
    }
  }
  return wrong;
}

}  // namespace

int sc_main(int argc, char* argv[]) {
  const bool records = argc == 3 && std::string_view(argv[1]) == "--record";
  const bool dmi = argc == 1 || records;
  if (!dmi && (argc != 2 || std::string_view(argv[1]) != "--no-dmi")) {
    std::fputs("usage: systemc_platform [--no-dmi | --record FILE.trace]\n", stderr);
    return 2;
  }
  const npusim::NpuConfig config = npusim::NpuConfig::from_name("ethos-u55-128");
  const std::vector<std::uint32_t> stream = pooling_stream(config);

  npusim::sim::Npu npu("npu", config, npusim::sim::System::default_for(config));
  Ram sram("sram", kSramBase, dmi);
  Ram flash("flash", kFlashBase, dmi);
  Cpu cpu("cpu", config, 4 * stream.size());
  sc_core::sc_signal<bool> irq("irq");
  cpu.socket.bind(npu.registers);
  npu.axi0.bind(sram.socket);
  npu.axi1.bind(flash.socket);
  npu.irq.bind(irq);
  cpu.irq.bind(irq);

  for (int i = 0; i < kImage.elements(); ++i) flash.bytes[i] = i * i % 251;
  std::memcpy(&flash.bytes[kStreamOffset], stream.data(), 4 * stream.size());
  std::optional<npusim::traces::Recorder> recorder;
  if (records) {
    npu.device().memory().map_borrowed("sram", kSramBase, sram.bytes);
    npu.device().memory().map_borrowed("flash", kFlashBase, flash.bytes);
    recorder.emplace(npu.device(), argv[2]);
  }
  sc_core::sc_start();
  if (recorder) recorder->finish();

  if (npu.fault()) std::printf("%s\n", npu.fault()->message().c_str());
  const int wrong = count_wrong_outputs(flash.bytes.data(), &sram.bytes[kOutputOffset]);
  const int transactions = sram.transactions + flash.transactions;
  std::printf("%d wrong outputs, %d b_transport calls\n", wrong, transactions);
  return cpu.succeeded && wrong == 0 && (transactions == 0) == dmi ? 0 : 1;
}
