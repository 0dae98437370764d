// A platform for the tests of the TLM bus: a memory with many manners, and a checker of the base
// protocol on the way to it.
#pragma once

#include <gtest/gtest.h>
#include <npusim/sim/npu.h>
#include <tlm_utils/peq_with_cb_and_phase.h>
#include <tlm_utils/simple_initiator_socket.h>

#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "sim/tlm/ram_core.h"
#include "sim/u55/test_streams.h"

namespace npusim::sim::testing {

inline constexpr std::uint64_t kFlashBase = 0x1000'0000;  // the constants, then the stream
inline constexpr std::uint64_t kSramBase = 0x2000'0000;

// Passes every call on, and notes each breach of the rules of IEEE 1666, clause 15.2.
class ProtocolChecker : public sc_core::sc_module,
                        public tlm::tlm_fw_transport_if<>,
                        public tlm::tlm_bw_transport_if<> {
 public:
  tlm::tlm_target_socket<64> input{"input"};
  tlm::tlm_initiator_socket<64> output{"output"};
  std::vector<std::string> breaches;
  std::array<std::uint64_t, 2> beats = {};  // read and written
  std::array<std::size_t, 2> most_outstanding = {};
  unsigned longest_burst = 0;

  explicit ProtocolChecker(const sc_core::sc_module_name& name) : sc_module(name) {
    input.bind(*this);
    output.bind(*this);
  }
  std::size_t unfinished() const { return open_.size(); }

  tlm::tlm_sync_enum nb_transport_fw(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                                     sc_core::sc_time& delay) override {
    require(phase == tlm::BEGIN_REQ || phase == tlm::END_RESP, "a target's phase went forward");
    return pass(payload, phase, delay,
                [&] { return output->nb_transport_fw(payload, phase, delay); });
  }
  tlm::tlm_sync_enum nb_transport_bw(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                                     sc_core::sc_time& delay) override {
    require(phase == tlm::END_REQ || phase == tlm::BEGIN_RESP, "an initiator's phase went back");
    return pass(payload, phase, delay,
                [&] { return input->nb_transport_bw(payload, phase, delay); });
  }
  void b_transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) override {
    require(!open_.contains(&payload), "a transaction in flight went through b_transport");
    output->b_transport(payload, delay);
  }
  bool get_direct_mem_ptr(tlm::tlm_generic_payload& payload, tlm::tlm_dmi& dmi) override {
    return output->get_direct_mem_ptr(payload, dmi);
  }
  unsigned transport_dbg(tlm::tlm_generic_payload& payload) override {
    return output->transport_dbg(payload);
  }
  void invalidate_direct_mem_ptr(sc_dt::uint64 first, sc_dt::uint64 last) override {
    input->invalidate_direct_mem_ptr(first, last);
  }

 private:
  struct Open {
    unsigned phase = tlm::BEGIN_REQ;
    sc_core::sc_time time;
    bool write = false;
    unsigned length = 0;
    const unsigned char* data = nullptr;
  };
  // A request or a response, of which only one may be under way.
  struct Exclusive {
    const tlm::tlm_generic_payload* holder = nullptr;
    sc_core::sc_time free;
  };

  void require(bool holds, const char* breach) {
    if (!holds && breaches.size() < 10) breaches.emplace_back(breach);
  }

  template <typename Call>
  tlm::tlm_sync_enum pass(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                          sc_core::sc_time& delay, const Call& call) {
    const tlm::tlm_phase called = phase;
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the call changes it
    const sc_core::sc_time before = delay;
    move(payload, phase, delay);
    const tlm::tlm_sync_enum status = call();
    require(delay >= before, "a delay shrank");
    if (status == tlm::TLM_ACCEPTED) {
      require(phase == called && delay == before, "TLM_ACCEPTED came with a change");
    } else if (called != tlm::END_RESP) {
      if (status == tlm::TLM_COMPLETED && called == tlm::BEGIN_REQ) {
        leave(request_, payload, sc_core::sc_time_stamp() + delay);
        open_.erase(&payload);
      } else {
        move(payload, status == tlm::TLM_COMPLETED ? tlm::tlm_phase(tlm::END_RESP) : phase, delay);
      }
    }
    return status;
  }

  void enter(Exclusive& channel, const tlm::tlm_generic_payload& payload,
             const sc_core::sc_time& time) {
    require(channel.holder == nullptr && time >= channel.free, "an exclusion rule was broken");
    channel.holder = &payload;
  }
  static void leave(Exclusive& channel, const tlm::tlm_generic_payload& payload,
                    const sc_core::sc_time& time) {
    if (channel.holder == &payload) channel = {nullptr, time};
  }

  void begin(const tlm::tlm_generic_payload& payload, const sc_core::sc_time& time) {
    const unsigned length = payload.get_data_length();
    require(!open_.contains(&payload), "a transaction in flight began again");
    require(payload.has_mm() && payload.get_ref_count() > 0, "a transaction is not counted");
    require(
        length != 0 && payload.get_data_ptr() != nullptr && payload.get_streaming_width() == length,
        "a transaction has no proper data");
    require((payload.get_byte_enable_ptr() == nullptr) == (payload.get_byte_enable_length() == 0),
            "the byte enables have no length");
    require(
        payload.get_response_status() == tlm::TLM_INCOMPLETE_RESPONSE && !payload.is_dmi_allowed(),
        "a transaction began with a response");
    enter(request_, payload, time);
    open_[&payload] = {tlm::BEGIN_REQ, time, payload.is_write(), length, payload.get_data_ptr()};

    const int kind = payload.is_write() ? 1 : 0;
    beats[kind] += (payload.get_address() % 8 + length + 7) / 8;
    longest_burst = std::max(longest_burst, length);
    const auto same = std::ranges::count_if(
        open_, [&](const auto& each) { return each.second.write == payload.is_write(); });
    most_outstanding[kind] = std::max<std::size_t>(most_outstanding[kind], same);
  }

  void move(const tlm::tlm_generic_payload& payload, unsigned phase,
            const sc_core::sc_time& delay) {
    const sc_core::sc_time time = sc_core::sc_time_stamp() + delay;
    if (phase == tlm::BEGIN_REQ) return begin(payload, time);
    const auto found = open_.find(&payload);
    if (found == open_.end()) return require(false, "a phase came for no transaction");
    Open& open = found->second;
    require(phase > open.phase && (phase != tlm::END_RESP || open.phase == tlm::BEGIN_RESP),
            "a phase came out of order");
    require(time >= open.time, "a transaction went back in time");
    require(payload.is_write() == open.write && payload.get_data_length() == open.length &&
                payload.get_data_ptr() == open.data,
            "a transaction was changed in flight");
    open.phase = phase;
    open.time = time;
    leave(request_, payload, time);
    if (phase == tlm::BEGIN_RESP) enter(response_, payload, time);
    if (phase != tlm::END_RESP) return;
    leave(response_, payload, time);
    open_.erase(found);
  }

  std::map<const tlm::tlm_generic_payload*, Open> open_;
  Exclusive request_;
  Exclusive response_;
};

enum class Manner {
  Early,         // completes in the call, with the latency annotated
  Updated,       // responds in the call, and wants END_RESP
  Annotated,     // ends the request in the call, and responds soon after with the latency annotated
  Late,          // takes all four phases, each when its time has come
  OutOfOrder,    // the same with random latencies
  OnlyBlocking,  // ignores non-blocking calls, and waits in b_transport
};

class TestMemory : public sc_core::sc_module, public InstantTarget {
 public:
  tlm::tlm_target_socket<64> socket{"socket"};
  TestBytes bytes;
  Manner manner = Manner::Late;
  sc_core::sc_time latency{40, sc_core::SC_NS};
  bool has_debug_transport = true;
  bool has_byte_enables = true;

  TestMemory(const sc_core::sc_module_name& name, std::uint64_t base, TestBytes contents)
      : sc_module(name), bytes(std::move(contents)), base_(base) {
    socket.bind(*this);
  }

  void b_transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& /*delay*/) override {
    wait(latency);
    serve(payload);
  }
  unsigned transport_dbg(tlm::tlm_generic_payload& payload) override {
    if (has_debug_transport) serve(payload);
    return payload.is_response_ok() ? payload.get_data_length() : 0;
  }

  tlm::tlm_sync_enum nb_transport_fw(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                                     sc_core::sc_time& delay) override {
    if (phase == tlm::END_RESP || manner == Manner::OnlyBlocking) return tlm::TLM_COMPLETED;
    if (manner == Manner::Early || manner == Manner::Updated) {
      serve(payload);
      delay += latency;
      phase = tlm::BEGIN_RESP;
      return manner == Manner::Early ? tlm::TLM_COMPLETED : tlm::TLM_UPDATED;
    }
    if (manner != Manner::Annotated) {
      later_.notify(payload, tlm::END_REQ, delay + request_time());
      return tlm::TLM_ACCEPTED;
    }
    delay += request_time();
    later_.notify(payload, tlm::BEGIN_RESP, delay);
    phase = tlm::END_REQ;
    return tlm::TLM_UPDATED;
  }

 private:
  static sc_core::sc_time request_time() { return {2, sc_core::SC_NS}; }

  void serve(tlm::tlm_generic_payload& payload) {
    const std::uint64_t offset = payload.get_address() - base_;
    if (offset > bytes.size() || payload.get_data_length() > bytes.size() - offset) {
      return payload.set_response_status(tlm::TLM_ADDRESS_ERROR_RESPONSE);
    }
    if (payload.get_byte_enable_ptr() != nullptr && !has_byte_enables) {
      return payload.set_response_status(tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE);
    }
    access_bytes(payload, &bytes[offset]);
    payload.set_response_status(tlm::TLM_OK_RESPONSE);
  }

  // Every initiator of these tests ends a response at once.
  void go_on(tlm::tlm_generic_payload& payload, const tlm::tlm_phase& next) {
    tlm::tlm_phase phase = next;
    sc_core::sc_time delay;
    if (next == tlm::END_REQ) {
      const double factor = manner == Manner::OutOfOrder ? static_cast<double>(random_() % 4) : 1;
      later_.notify(payload, tlm::BEGIN_RESP, latency * factor);
    } else {
      serve(payload);
      if (manner == Manner::Annotated) delay = latency;
    }
    socket->nb_transport_bw(payload, phase, delay);
  }

  std::uint64_t base_;
  std::minstd_rand random_;
  tlm_utils::peq_with_cb_and_phase<TestMemory> later_{this, &TestMemory::go_on};
};

// Drives a register socket from outside the simulation.
class TestHost : public sc_core::sc_module {
 public:
  tlm_utils::simple_initiator_socket<TestHost> socket{"socket"};
  sc_core::sc_signal<bool> irq{"irq"};
  sc_core::sc_time answered;  // when the last non-blocking response came

  explicit TestHost(const sc_core::sc_module_name& name) : sc_module(name) {
    socket.register_nb_transport_bw(this, &TestHost::respond);
  }

  tlm::tlm_sync_enum respond(tlm::tlm_generic_payload& /*payload*/, tlm::tlm_phase& /*phase*/,
                             sc_core::sc_time& delay) {
    answered = sc_core::sc_time_stamp() + delay;
    return tlm::TLM_COMPLETED;
  }
  static void fill(tlm::tlm_generic_payload& payload, tlm::tlm_command command,
                   std::uint32_t offset, std::uint32_t& value) {
    payload.set_command(command);
    payload.set_address(offset);
    payload.set_data_ptr(reinterpret_cast<unsigned char*>(&value));
    payload.set_data_length(sizeof value);
    payload.set_streaming_width(sizeof value);
  }
  std::uint32_t access(tlm::tlm_command command, std::uint32_t offset, std::uint32_t value,
                       sc_core::sc_time delay = {}) {
    tlm::tlm_generic_payload payload;
    fill(payload, command, offset, value);
    socket->b_transport(payload, delay);
    EXPECT_TRUE(payload.is_response_ok());
    return value;
  }
  std::uint32_t read(std::uint32_t offset) { return access(tlm::TLM_READ_COMMAND, offset, 0); }
  void write(std::uint32_t offset, std::uint32_t value) {
    access(tlm::TLM_WRITE_COMMAND, offset, value);
  }

  void set_up(const TestProgram& program) {
    set_up_stream(program.config, kFlashBase + kTestRegionBytes, program.words().size(),
                  {kFlashBase, kSramBase},
                  [this](std::uint32_t offset, std::uint32_t value) { write(offset, value); });
  }
  void run() {
    write(reg::CMD, reg::cmd::kRun | reg::cmd::kClearIrq);
    sc_core::sc_start();
  }
};

inline TestBytes flash_image(const TestProgram& program) {
  TestBytes bytes = program.constants;
  for (const std::uint32_t word : program.words()) {
    for (int shift = 0; shift < 32; shift += 8) bytes.push_back(word >> shift);
  }
  return bytes;
}

}  // namespace npusim::sim::testing
