// The module at its sockets, in a platform that knows nothing of npusim.
#include <gmock/gmock.h>
#include <npusim/sim/npu.h>
#include <tlm_utils/simple_initiator_socket.h>
#include <tlm_utils/simple_target_socket.h>

#include <cstring>

#include "sim/systemc/private_kernel.h"
#include "sim/u55/test_streams.h"

namespace npusim::sim::testing::npu_test {

using sc_core::SC_NS;
using sc_core::sc_time;
using ::testing::HasSubstr;

constexpr std::uint64_t kFlash = 0x1000'0000;  // the constants, then the stream
constexpr std::uint64_t kSram = 0x2000'0000;

struct Board : sc_core::sc_module {
  Board(const sc_core::sc_module_name& name, const TestProgram& program)
      : sc_module(name),
        npu("npu", program.config, System::default_for(program.config)),
        flash(program.constants),
        sram(program.arena) {
    for (auto* socket : {&axi0, &axi1}) {
      socket->register_b_transport(this, &Board::transport);
      socket->register_get_direct_mem_ptr(this, &Board::grant_dmi);
    }
    host.bind(npu.registers);
    npu.axi0.bind(axi0);
    npu.axi1.bind(axi1);
    npu.irq.bind(irq);
    for (const std::uint32_t word : program.words()) {
      for (int shift = 0; shift < 32; shift += 8) flash.push_back(word >> shift);
    }
  }

  void transport(tlm::tlm_generic_payload& payload, sc_time& /*delay*/) {
    if (memory_wait != sc_core::SC_ZERO_TIME) wait(memory_wait);
    TestBytes& bytes = payload.get_address() >= kSram ? sram : flash;
    const std::uint64_t offset = payload.get_address() - (&bytes == &sram ? kSram : kFlash);
    const unsigned length = payload.get_data_length();
    if (offset > bytes.size() || length > bytes.size() - offset) {
      return payload.set_response_status(tlm::TLM_ADDRESS_ERROR_RESPONSE);
    }
    if (payload.is_read()) std::memcpy(payload.get_data_ptr(), &bytes[offset], length);
    if (payload.is_write()) std::memcpy(&bytes[offset], payload.get_data_ptr(), length);
    payload.set_response_status(tlm::TLM_OK_RESPONSE);
  }

  bool grant_dmi(tlm::tlm_generic_payload& payload, tlm::tlm_dmi& range) {
    TestBytes& bytes = payload.get_address() >= kSram ? sram : flash;
    range.set_dmi_ptr(bytes.data());
    range.set_start_address(&bytes == &sram ? kSram : kFlash);
    range.set_end_address(range.get_start_address() + bytes.size() - 1);
    range.set_granted_access(granted);
    return granted != tlm::tlm_dmi::DMI_ACCESS_NONE;
  }

  Npu npu;
  TestBytes flash;
  TestBytes sram;
  tlm::tlm_dmi::dmi_access_e granted = tlm::tlm_dmi::DMI_ACCESS_READ_WRITE;
  sc_time memory_wait;
  tlm_utils::simple_initiator_socket<Board> host{"host"};
  tlm_utils::simple_target_socket<Board> axi0{"axi0"};
  tlm_utils::simple_target_socket<Board> axi1{"axi1"};
  sc_core::sc_signal<bool> irq{"irq"};
};

class NpuModule : public ::testing::Test {
 protected:
  NpuModule() {
    sc_core::sc_start(sc_core::SC_ZERO_TIME);
    set_up();
  }
  void TearDown() override {
    tlm::tlm_global_quantum::instance().set(sc_core::SC_ZERO_TIME);
    EXPECT_EQ(sc_core::sc_report_handler::get_count(sc_core::SC_WARNING), 0);
  }

  void set_up() {
    set_up_stream(program_.config, kFlash + kTestRegionBytes, program_.words().size(),
                  {kFlash, kSram},
                  [&](std::uint32_t offset, std::uint32_t value) { write(offset, value); });
  }
  tlm::tlm_response_status access(tlm::tlm_command command, std::uint64_t offset,
                                  std::uint32_t& value, unsigned length = 4) {
    tlm::tlm_generic_payload payload;
    payload.set_command(command);
    payload.set_address(offset);
    payload.set_data_ptr(reinterpret_cast<unsigned char*>(&value));
    payload.set_data_length(length);
    sc_time delay;
    board_.host->b_transport(payload, delay);
    return payload.get_response_status();
  }
  void write(std::uint32_t offset, std::uint32_t value) {
    EXPECT_EQ(access(tlm::TLM_WRITE_COMMAND, offset, value), tlm::TLM_OK_RESPONSE);
  }
  std::uint32_t read(std::uint32_t offset) {
    std::uint32_t value = 0;
    EXPECT_EQ(access(tlm::TLM_READ_COMMAND, offset, value), tlm::TLM_OK_RESPONSE);
    return value;
  }
  void start() { write(reg::CMD, reg::cmd::kRun); }
  void run() {
    start();
    sc_core::sc_start();
  }

  // The bytes and the profile are those of the timed device.
  void expect_success() {
    LoadedProgram device(make_timed_device(program_.config), program_);
    EXPECT_TRUE(board_.irq.read());
    EXPECT_EQ(read(reg::STATUS) & 0xFFFF, reg::status::kIrqRaised | reg::status::kCmdEndReached);
    EXPECT_TRUE(board_.sram == device.run().arena());
    EXPECT_TRUE(board_.npu.profile() == *device.device().profile());
  }
  // Returns the message.
  std::string expect_bus_fault() {
    EXPECT_TRUE(board_.irq.read());
    EXPECT_EQ(read(reg::STATUS) & 0xFF, reg::status::kIrqRaised | reg::status::kBusStatus);
    return board_.npu.fault() ? board_.npu.fault()->message() : "";
  }

  const TestProgram program_ = busy_program("u55-128");
  PrivateKernel kernel_;
  PrivateKernel::Scope scope_{kernel_};
  Board board_{"board", program_};
};

TEST_F(NpuModule, RaisesItsIrqAtTheLastCycle) {
  run();
  expect_success();
  EXPECT_EQ(sc_core::sc_time_stamp(), sc_time(2.0 * board_.npu.profile().active_cycles, SC_NS));
  write(reg::CMD, reg::cmd::kClearIrq);
  sc_core::sc_start();
  EXPECT_FALSE(board_.irq.read());
}

TEST_F(NpuModule, WorksWithoutDmi) {
  board_.granted = tlm::tlm_dmi::DMI_ACCESS_NONE;
  run();
  expect_success();
}

TEST_F(NpuModule, WorksWithDmiForReadsOnly) {
  board_.granted = tlm::tlm_dmi::DMI_ACCESS_READ;
  run();
  expect_success();
}

TEST_F(NpuModule, WorksWithAMemoryThatWaits) {
  board_.granted = tlm::tlm_dmi::DMI_ACCESS_NONE;
  board_.memory_wait = sc_time(70, SC_NS);
  run();
  expect_success();
}

TEST_F(NpuModule, RunsAheadByTheQuantum) {
  tlm::tlm_global_quantum::instance().set(sc_time(100, sc_core::SC_US));
  run();
  expect_success();
  EXPECT_LT(sc_core::sc_delta_count(), 100);
  EXPECT_EQ(sc_core::sc_time_stamp(), sc_time(2.0 * board_.npu.profile().active_cycles, SC_NS));
}

TEST_F(NpuModule, LetsGoOfMemoryThatMoves) {
  start();
  int moves = 0;
  for (; !board_.irq.read(); ++moves) {
    sc_core::sc_start(7, sc_core::SC_US);
    board_.axi0->invalidate_direct_mem_ptr(0, ~sc_dt::uint64{0});
    for (TestBytes* bytes : {&board_.sram, &board_.flash}) {
      TestBytes old = std::exchange(*bytes, TestBytes(*bytes));
      std::memset(old.data(), 0, old.size());
    }
  }
  EXPECT_GT(moves, 10);
  expect_success();
}

TEST_F(NpuModule, ShowsProgressAndObeysAReset) {
  start();
  sc_core::sc_start(50, sc_core::SC_US);
  EXPECT_TRUE(read(reg::STATUS) & reg::status::kRunning);
  EXPECT_GT(read(reg::QREAD), 0);
  EXPECT_LT(read(reg::QREAD), read(reg::QSIZE));
  set_up();
  sc_core::sc_start();
  EXPECT_EQ(read(reg::STATUS), 0);
  run();
  expect_success();
}

TEST_F(NpuModule, StopsOnRequestAndResumes) {
  start();
  sc_core::sc_start(50, sc_core::SC_US);
  write(reg::CMD, reg::cmd::kStopRequest);
  sc_core::sc_start();
  EXPECT_EQ(read(reg::STATUS), reg::status::kIrqRaised);
  run();
  EXPECT_TRUE(board_.sram == arena_in_fast_mode(program_));
}

TEST_F(NpuModule, CountsIdleCyclesApart) {
  const auto active = static_cast<std::uint32_t>(reg::PmuEvent::NpuActive);
  const auto idle = static_cast<std::uint32_t>(reg::PmuEvent::NpuIdle);
  write(reg::PMEVTYPER(0), idle);
  write(reg::PMCCNTR_CFG, idle << 16 | active);
  write(reg::PMCNTENSET, reg::kPmuCycleCounter | 1);
  write(reg::PMCR, reg::pmcr::kEnable);
  sc_core::sc_start(200, SC_NS);
  run();
  sc_core::sc_start(100, SC_NS);
  EXPECT_EQ(read(reg::PMEVCNTR(0)), 150);
  EXPECT_EQ(read(reg::PMCCNTR), board_.npu.profile().active_cycles);
}

TEST_F(NpuModule, ReportsABusFaultBeforeTheFirstCommand) {
  write(reg::QBASE, 0x3000'0000);
  run();
  EXPECT_THAT(expect_bus_fault(), HasSubstr("AXI1 reading the command stream at 0x30000000"));
  EXPECT_EQ(read(reg::STATUS) >> reg::status::kFaultingInterfaceShift & 31, 1);
  EXPECT_EQ(read(reg::QREAD), 0);
}

TEST_F(NpuModule, NamesAMisalignedBase) {
  write(reg::BASEP(1), kSram + 4);
  run();
  EXPECT_THAT(expect_bus_fault(), HasSubstr("region 1's base 0x20000004 is not aligned to 16"));
  EXPECT_TRUE(board_.sram == program_.arena);
}

TEST_F(NpuModule, NamesAnUnboundRegion) {
  write(reg::BASEP(1), 0);
  run();
  EXPECT_THAT(expect_bus_fault(), HasSubstr("region 1 seems not to be bound"));
  set_up();
  run();
  expect_success();
}

TEST_F(NpuModule, RefusesOddRegisterAccesses) {
  std::uint32_t value = 0;
  EXPECT_EQ(access(tlm::TLM_READ_COMMAND, 2, value), tlm::TLM_ADDRESS_ERROR_RESPONSE);
  EXPECT_EQ(access(tlm::TLM_WRITE_COMMAND, reg::kBlockBytes, value),
            tlm::TLM_ADDRESS_ERROR_RESPONSE);
  EXPECT_EQ(access(tlm::TLM_READ_COMMAND, reg::ID, value, 2), tlm::TLM_BURST_ERROR_RESPONSE);
}

}  // namespace npusim::sim::testing::npu_test
