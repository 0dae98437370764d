// The two ends of one hop of TLM-2.0's base protocol, with its exclusion rules.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <systemc>
#include <tlm>

namespace npusim::sim {

// The kernel's time, in units of its resolution.
using Ticks = std::uint64_t;
inline constexpr Ticks kNoTime = ~Ticks{0};

inline Ticks now_in_ticks() { return sc_core::sc_time_stamp().value(); }

inline void notify_at(sc_core::sc_event& event, Ticks time) {
  if (time != kNoTime)
    event.notify(sc_core::sc_time::from_value(time - std::min(time, now_in_ticks())));
}

// Data beats in one direction, on one or more buses side by side.
class DataBus {
 public:
  DataBus() = default;
  DataBus(Ticks period, int lanes) : period_(period), lanes_(lanes) {}

  // When the next beat could start.
  Ticks free() const { return free_ / lanes_; }
  // Returns when the last of the beats has passed.
  Ticks carry(Ticks from, std::uint64_t beats) {
    free_ = std::max(free_, from * lanes_) + beats * period_;
    return (free_ + lanes_ - 1) / lanes_;
  }

 private:
  Ticks period_ = 1;
  std::uint64_t lanes_ = 1;
  std::uint64_t free_ = 0;  // in ticks times lanes
};

inline std::uint64_t beats_of(const tlm::tlm_generic_payload& payload, std::uint64_t beat_bytes) {
  return (payload.get_address() % beat_bytes + payload.get_data_length() + beat_bytes - 1) /
         beat_bytes;
}

// An initiator's end. It takes a target's answers by return value or on the backward path, early
// or annotated, and ends each response at once.
class Requester {
 public:
  // Gets each transaction's response, and its effective time. It must not call send().
  using OnResponse = std::function<void(tlm::tlm_generic_payload&, Ticks)>;

  // `freed` is notified when an open request has ended.
  Requester(tlm::tlm_fw_transport_if<>& target, sc_core::sc_event& freed, OnResponse on_response)
      : target_(target), freed_(freed), on_response_(std::move(on_response)) {}

  tlm::tlm_fw_transport_if<>& target() const { return target_; }
  // When send() may next be called; kNoTime while a request is open.
  Ticks free() const { return open_ != nullptr ? kNoTime : free_; }
  void send(tlm::tlm_generic_payload& payload);
  tlm::tlm_sync_enum backward(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                              sc_core::sc_time& delay);
  // Only for a target that forgets its transactions too.
  void forget() {
    open_ = nullptr;
    free_ = 0;
  }

 private:
  void end_request(const tlm::tlm_generic_payload& payload, Ticks time);

  tlm::tlm_fw_transport_if<>& target_;
  sc_core::sc_event& freed_;
  OnResponse on_response_;
  const tlm::tlm_generic_payload* open_ = nullptr;
  Ticks free_ = 0;
};

// A target's end, for its responses.
class Responder {
 public:
  using Port = sc_core::sc_port_b<tlm::tlm_bw_transport_if<>>;

  // `freed` is notified when an open response has ended.
  Responder(Port& initiator, sc_core::sc_event& freed) : initiator_(initiator), freed_(freed) {}

  // When respond() may next be called; kNoTime while a response is open.
  Ticks free() const { return open_ ? kNoTime : free_; }
  void end_request(tlm::tlm_generic_payload& payload);
  void respond(tlm::tlm_generic_payload& payload);
  // For END_RESP on the forward path.
  tlm::tlm_sync_enum end_response(const sc_core::sc_time& delay);
  void invalidate(sc_dt::uint64 first, sc_dt::uint64 last) {
    initiator_->invalidate_direct_mem_ptr(first, last);
  }

 private:
  Port& initiator_;
  sc_core::sc_event& freed_;
  bool open_ = false;
  Ticks free_ = 0;
};

// A component that keeps a transaction beyond a call holds a reference, if it is counted.
inline void hold(tlm::tlm_generic_payload& payload) {
  if (payload.has_mm()) payload.acquire();
}
inline void let_go(tlm::tlm_generic_payload& payload) {
  if (payload.has_mm()) payload.release();
}

}  // namespace npusim::sim
