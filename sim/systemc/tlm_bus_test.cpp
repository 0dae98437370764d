// The module with real bursts, against memories of every manner.
#include <gmock/gmock.h>
#include <npusim/model/sanitizer.h>
#include <npusim/sim/memories.h>
#include <tlm_utils/simple_target_socket.h>

#include <deque>

#include "sim/systemc/private_kernel.h"
#include "sim/systemc/test_platform.h"

namespace npusim::sim::testing::tlm_bus_test {

using sc_core::SC_NS;
using sc_core::sc_time;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

struct OwnKernel {
  PrivateKernel kernel;
  PrivateKernel::Scope scope{kernel};
};

// With `bridged`, each memory lies behind an arbiter and a timing adapter, with a checker on each
// hop.
struct Rig : OwnKernel {
  explicit Rig(const TestProgram& given, bool bridged = false, Bus bus = Bus::Tlm)
      : program(given),
        npu("npu", program.config, System::default_for(program.config), {.timed = {.bus = bus}}),
        sram("sram", kSramBase, program.arena),
        flash("flash", kFlashBase, flash_image(program)) {
    host.socket.bind(npu.registers);
    npu.irq.bind(host.irq);
    npu.reset.bind(reset);
    npu.axi0.bind(add_checker().input);
    npu.axi1.bind(add_checker().input);
    for (int i = 0; i < 2; ++i) {
      ProtocolChecker* last = &checkers[i];
      if (bridged) {
        const sc_time period(2, SC_NS);
        auto& arbiter = arbiters.emplace_back(sc_core::sc_gen_unique_name("arbiter"), 1, period);
        auto& adapter = adapters.emplace_back(sc_core::sc_gen_unique_name("adapter"),
                                              System::default_for(program.config).ports[i], period);
        last->output.bind(arbiter.inputs[0]);
        last = &add_checker();
        arbiter.output.bind(last->input);
        last->output.bind(adapter.input);
        last = &add_checker();
        adapter.output.bind(last->input);
      }
      last->output.bind((i == 0 ? sram : flash).socket);
    }
    sc_core::sc_start(sc_core::SC_ZERO_TIME);
    host.set_up(program);
  }

  ProtocolChecker& add_checker() {
    return checkers.emplace_back(sc_core::sc_gen_unique_name("checker"));
  }

  void expect_clean() {
    for (const ProtocolChecker& checker : checkers) {
      EXPECT_THAT(checker.breaches, IsEmpty()) << checker.name();
      EXPECT_EQ(checker.unfinished(), 0U);
    }
    EXPECT_EQ(sc_core::sc_report_handler::get_count(sc_core::SC_WARNING), 0);
  }
  const Profile& run_exactly() {
    host.run();
    EXPECT_EQ(npu.fault() ? npu.fault()->message() : "", "");
    EXPECT_TRUE(host.irq.read());
    EXPECT_TRUE(sram.bytes == arena_in_fast_mode(program));
    expect_clean();
    return npu.profile();
  }

  TestProgram program;
  Npu64 npu;
  TestMemory sram;
  TestMemory flash;
  TestHost host{"host"};
  sc_core::sc_signal<bool> reset{"reset"};
  std::deque<ProtocolChecker> checkers;
  std::deque<Arbiter<64>> arbiters;
  std::deque<TimingAdapter<64>> adapters;
};

// A DMA, weights, scale records, and bricks that are written in part.
TestProgram small_program() {
  TestProgram program;
  program.add_copy(0, 0, 0x800);
  program.add_wait(Wait::Queue::Dma);
  program.add_filter(OpKind::Conv, tensor(0, {6, 5, 40}, Layout::Nhwc), tensor(0x4000, {6, 5, 24}),
                     3);
  program.add_sum(tensor(0x4000, {6, 5, 24}), tensor(0x4000, {6, 5, 24}),
                  tensor(0x8000, {6, 5, 24}, Layout::Nhwc));
  return program;
}

Profile by_formula(const TestProgram& program) {
  return *LoadedProgram(make_timed_device(program.config), program).run().device().profile();
}

std::uint64_t stalls(const Profile& profile, StallCause cause) {
  std::uint64_t sum = 0;
  for (const OperationProfile& op : profile.operations)
    sum += op.stall_cycles[static_cast<std::size_t>(cause)];
  return sum;
}

TEST(NpuModuleTlm, KeepsToTheProtocolAndCountsWhatItSendsWhateverTheMemoryDoes) {
  using enum Manner;
  const TestProgram program = small_program();
  const Profile expected = by_formula(program);
  for (const Manner manner : {Early, Updated, Annotated, Late, OutOfOrder, OnlyBlocking}) {
    for (const bool debug_transport : {true, false}) {
      SCOPED_TRACE(static_cast<int>(manner));
      Rig rig(program);
      rig.sram.manner = rig.flash.manner = manner;
      rig.sram.has_debug_transport = rig.flash.has_debug_transport = debug_transport;
      rig.host.write(reg::PMEVTYPER(0), static_cast<std::uint32_t>(reg::PmuEvent::NpuActive));
      rig.host.write(reg::PMEVTYPER(1), static_cast<std::uint32_t>(reg::PmuEvent::Axi1ReadBeats));
      rig.host.write(reg::PMCNTENSET, 3);
      rig.host.write(reg::PMCR, reg::pmcr::kEnable);
      const Profile& profile = rig.run_exactly();
      EXPECT_EQ(profile.ports, expected.ports);
      for (int port = 0; port < 2; ++port) {
        EXPECT_EQ(rig.checkers[port].beats[0], profile.ports[port].read_beats);
        EXPECT_EQ(rig.checkers[port].beats[1], profile.ports[port].write_beats);
      }
      EXPECT_EQ(rig.host.read(reg::PMEVCNTR(0)), profile.active_cycles);
      EXPECT_EQ(rig.host.read(reg::PMEVCNTR(1)), profile.ports[1].read_beats);
      EXPECT_EQ(sc_core::sc_time_stamp(), sc_time(2.0 * profile.active_cycles, SC_NS));
    }
  }
}

TEST(NpuModuleTlm, OurBridgesKeepToTheProtocolToo) {
  using enum Manner;
  for (const Manner manner : {Early, Updated, Annotated, Late, OutOfOrder}) {
    SCOPED_TRACE(static_cast<int>(manner));
    Rig rig(small_program(), true);
    rig.sram.manner = rig.flash.manner = manner;
    rig.run_exactly();
    EXPECT_LE(rig.checkers.back().most_outstanding[0], 2U);
  }
}

TEST(NpuModuleTlm, TheCheckerFindsABreach) {
  Rig rig(small_program());
  rig.host.write(reg::CMD, reg::cmd::kRun);
  sc_core::sc_start(1, SC_NS);
  tlm::tlm_generic_payload second;
  std::uint32_t value = 0;
  TestHost::fill(second, tlm::TLM_READ_COMMAND, kFlashBase, value);
  tlm::tlm_phase phase = tlm::BEGIN_REQ;
  sc_time delay;
  rig.flash.manner = Manner::Early;
  rig.checkers[1].nb_transport_fw(second, phase, delay);
  EXPECT_THAT(rig.checkers[1].breaches, ::testing::Contains("an exclusion rule was broken"));
}

TEST(NpuModuleTlm, WorksWithASocketThatOnlyKnowsBlockingCalls) {
  struct Plain : sc_core::sc_module {
    Plain(const sc_core::sc_module_name& name, std::uint64_t at, TestBytes contents)
        : sc_module(name), base(at), bytes(std::move(contents)) {
      socket.register_b_transport(this, &Plain::transport);
    }
    void transport(tlm::tlm_generic_payload& payload, sc_time& delay) {
      wait(10, SC_NS);
      delay += sc_time(10, SC_NS);
      access_bytes(payload, &bytes[payload.get_address() - base]);
      payload.set_response_status(tlm::TLM_OK_RESPONSE);
      ++calls;
    }
    tlm_utils::simple_target_socket<Plain> socket{"socket"};
    std::uint64_t base;
    TestBytes bytes;
    int calls = 0;
  };
  const TestProgram program = small_program();
  const OwnKernel own;
  Npu npu("npu", program.config, System::default_for(program.config), {.timed = {.bus = Bus::Tlm}});
  Plain sram("sram", kSramBase, program.arena);
  Plain flash("flash", kFlashBase, flash_image(program));
  TestHost host("host");
  host.socket.bind(npu.registers);
  npu.irq.bind(host.irq);
  npu.axi0.bind(sram.socket);
  npu.axi1.bind(flash.socket);
  sc_core::sc_start(sc_core::SC_ZERO_TIME);
  host.set_up(program);
  host.run();
  EXPECT_TRUE(sram.bytes == arena_in_fast_mode(program));
  EXPECT_GT(npu.profile().active_cycles, 10U * std::max(sram.calls, flash.calls));
}

TEST(NpuModuleTlm, ObeysTheLimitRegisters) {
  Rig rig(small_program());
  for (int i = 0; i < 4; ++i) rig.host.write(reg::AXI_LIMIT(i), reg::axi_limit(3, 2) | 1);
  rig.host.write(reg::REGIONCFG, 2);
  rig.run_exactly();
  EXPECT_THAT(rig.checkers[0].most_outstanding, ::testing::ElementsAre(3U, 2U));
  EXPECT_EQ(rig.checkers[1].most_outstanding[0], 3U);
  EXPECT_EQ(rig.checkers[1].longest_burst, 128U);
}

TEST(NpuModuleTlm, ASlowerMemoryStallsTheUnitThatReadsIt) {
  TestProgram dense;
  dense.add_filter(OpKind::Conv, tensor(0, {1, 1, 256}), tensor(0x4000, {1, 1, 64}), 1);
  const auto run_with = [&](double flash_ns, double sram_ns) {
    Rig rig(dense);
    rig.flash.latency = sc_time(flash_ns, SC_NS);
    rig.sram.latency = sc_time(sram_ns, SC_NS);
    return Profile(rig.run_exactly());
  };
  const Profile base = run_with(4000, 40);
  const Profile slow_flash = run_with(8000, 40);
  EXPECT_GT(slow_flash.active_cycles, base.active_cycles * 17 / 10);
  EXPECT_EQ(slow_flash.operations[0].main_stall, StallCause::WeightRead);
  EXPECT_GT(stalls(slow_flash, StallCause::WeightRead),
            stalls(base, StallCause::WeightRead) * 17 / 10);
  EXPECT_EQ(stalls(slow_flash, StallCause::InputRead), stalls(base, StallCause::InputRead));
  EXPECT_EQ(run_with(40, 4000).operations[0].main_stall, StallCause::InputRead);
}

TEST(NpuModuleTlm, SplitsItsWritesForAMemoryWithoutByteEnables) {
  Rig rig(small_program());
  rig.sram.has_byte_enables = false;
  EXPECT_GT(rig.run_exactly().ports[0].write_beats, by_formula(rig.program).ports[0].write_beats);
}

TEST(NpuModuleTlm, AnErrorResponseFaultsTheCommandThatAsked) {
  Rig rig(small_program());
  rig.sram.bytes.resize(0x4010);
  rig.host.run();
  ASSERT_TRUE(rig.npu.fault());
  EXPECT_THAT(rig.npu.fault()->message(), HasSubstr("conv: bus error on AXI0 writing the OFM"));
  EXPECT_TRUE(rig.host.read(reg::STATUS) & reg::status::kBusStatus);
  rig.expect_clean();
  rig.sram.bytes = rig.program.arena;
  rig.host.set_up(rig.program);
  rig.run_exactly();
}

TEST(NpuModuleTlm, TheResetInputEndsAStreamAndHoldsTheRegisters) {
  for (const Bus bus : {Bus::Tlm, Bus::Formula}) {
    Rig rig(small_program(), false, bus);
    rig.host.write(reg::CMD, reg::cmd::kRun);
    sc_core::sc_start(3, sc_core::SC_US);
    rig.reset.write(true);
    sc_core::sc_start();
    rig.host.write(reg::QSIZE, 8);
    EXPECT_EQ(rig.host.read(reg::STATUS), reg::status::kResetStatus);
    EXPECT_EQ(rig.host.read(reg::QSIZE), 0U);
    EXPECT_FALSE(rig.host.irq.read());
    rig.reset.write(false);
    sc_core::sc_start();
    rig.host.set_up(rig.program);
    rig.run_exactly();
  }
}

TEST(NpuModuleTlm, ThePmuAgreesWithTheFormulaToo) {
  Rig rig(small_program(), false, Bus::Formula);
  rig.sram.latency = rig.flash.latency = sc_time(1000, SC_NS);
  rig.host.write(reg::PMEVTYPER(0), static_cast<std::uint32_t>(reg::PmuEvent::NpuActive));
  rig.host.write(reg::PMCNTENSET, 1);
  rig.host.write(reg::PMCR, reg::pmcr::kEnable);
  EXPECT_TRUE(rig.run_exactly() == by_formula(rig.program));
  EXPECT_EQ(rig.host.read(reg::PMEVCNTR(0)), rig.npu.profile().active_cycles);
}

TEST(NpuModuleTlm, TheSanitizerWatchesIt) {
  for (const bool waits : {true, false}) {
    TestProgram program = small_program();
    if (!waits) program.commands.erase(program.commands.begin() + 1);
    Rig rig(program);
    rig.npu.device().memory().map_borrowed("sram", kSramBase, rig.sram.bytes);
    rig.npu.device().memory().map_borrowed("flash", kFlashBase, rig.flash.bytes);
    const Sanitizer sanitizer(rig.npu.device());
    rig.host.run();
    ASSERT_EQ(sanitizer.findings().size(), waits ? 0U : 1U);
    for (const Finding& finding : sanitizer.findings())
      EXPECT_EQ(finding.kind, FindingKind::MissingWait);
  }
}

TEST(NpuModuleRegisters, AnAccessTakesEffectAtTheCallersTime) {
  const sc_time offset(1, sc_core::SC_MS);
  for (const int style : {0, 1, 2}) {
    Rig rig(small_program());
    tlm::tlm_generic_payload payload;
    std::uint32_t value = reg::cmd::kRun;
    TestHost::fill(payload, tlm::TLM_WRITE_COMMAND, reg::CMD, value);
    sc_time delay = offset;
    sc_time& answered = rig.host.answered;
    if (style == 0) {
      sc_core::sc_spawn([&] {
        rig.host.socket->b_transport(payload, delay);
        answered = sc_core::sc_time_stamp() + delay;
      });
    } else if (style == 1) {
      rig.host.socket->b_transport(payload, delay);
      answered = delay;
    } else {
      tlm::tlm_phase phase = tlm::BEGIN_REQ;
      EXPECT_EQ(rig.host.socket->nb_transport_fw(payload, phase, delay), tlm::TLM_ACCEPTED);
    }
    sc_core::sc_start();
    EXPECT_TRUE(payload.is_response_ok());
    EXPECT_EQ(answered, offset);
    EXPECT_TRUE(rig.host.irq.read());
    EXPECT_EQ(sc_core::sc_time_stamp(),
              offset + sc_time(2.0 * rig.npu.profile().active_cycles, SC_NS));
  }
}

TEST(NpuModuleRegisters, HonourStreamingWidthAndByteEnables) {
  Rig rig(small_program());
  std::array<std::uint32_t, 2> words = {0x1111'1110, 0x2222'2220};
  const auto access = [&](tlm::tlm_command command, std::uint32_t offset, unsigned length,
                          unsigned width, std::vector<unsigned char> enables = {}) {
    tlm::tlm_generic_payload payload;
    TestHost::fill(payload, command, offset, words[0]);
    payload.set_data_length(length);
    payload.set_streaming_width(width);
    payload.set_byte_enable_ptr(enables.empty() ? nullptr : enables.data());
    payload.set_byte_enable_length(enables.size());
    sc_time delay;
    rig.host.socket->b_transport(payload, delay);
    return payload.get_response_status();
  };
  const auto write = tlm::TLM_WRITE_COMMAND;
  EXPECT_EQ(access(write, reg::QBASE, 4, 2), tlm::TLM_BURST_ERROR_RESPONSE);
  EXPECT_EQ(access(write, reg::QBASE, 8, 8), tlm::TLM_BURST_ERROR_RESPONSE);
  EXPECT_EQ(access(write, reg::QBASE, 8, 4), tlm::TLM_OK_RESPONSE);
  EXPECT_EQ(rig.host.read(reg::QBASE), 0x2222'2220U);
  EXPECT_EQ(access(write, reg::QBASE, 4, 4, {0xFF, 0}), tlm::TLM_OK_RESPONSE);
  EXPECT_EQ(rig.host.read(reg::QBASE), 0x2211'2210U);
  EXPECT_EQ(access(tlm::TLM_READ_COMMAND, reg::QBASE, 4, 4, {0, 0, 0, 0xFF}), tlm::TLM_OK_RESPONSE);
  EXPECT_EQ(words[0], 0x2211'1110U);
  EXPECT_EQ(access(write, reg::CMD, 4, 4, {0xFF, 0, 0, 0}), tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE);
  EXPECT_EQ(access(write, reg::RESET, 4, 4, {0}), tlm::TLM_OK_RESPONSE);
  EXPECT_EQ(access(write, reg::QSIZE, 4, 4, {0xFF}), tlm::TLM_OK_RESPONSE);
  EXPECT_EQ(rig.host.read(reg::QBASE), 0x2211'2210U);
}

}  // namespace npusim::sim::testing::tlm_bus_test
