// What the interconnect modules have in common: they pass transactions on to one target, and its
// responses back.
#pragma once

#include <deque>
#include <optional>
#include <tlm>

#include "sim/tlm/base_protocol.h"

namespace npusim::sim {

class Bridge : public sc_core::sc_module, public tlm::tlm_bw_transport_if<> {
 public:
  using TargetPort = sc_core::sc_port_b<tlm::tlm_fw_transport_if<>>;

  // The side that faces one initiator.
  class Entrance final : public tlm::tlm_fw_transport_if<> {
   public:
    Entrance(Bridge& bridge, Responder::Port& initiator)
        : responder(initiator, bridge.wake_), bridge_(bridge) {}

    tlm::tlm_sync_enum nb_transport_fw(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                                       sc_core::sc_time& delay) override {
      if (phase == tlm::END_RESP) return responder.end_response(delay);
      if (phase != tlm::BEGIN_REQ) return tlm::TLM_ACCEPTED;
      hold(payload);
      if (!bridge_.accept({&payload, this, now_in_ticks() + delay.value()}))
        return tlm::TLM_ACCEPTED;
      phase = tlm::END_REQ;
      return tlm::TLM_UPDATED;
    }
    void b_transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) override {
      delay += bridge_.blocking_delay(payload);
      bridge_.target_->b_transport(payload, delay);
    }
    bool get_direct_mem_ptr(tlm::tlm_generic_payload& payload, tlm::tlm_dmi& dmi) override {
      return bridge_.target_->get_direct_mem_ptr(payload, dmi);
    }
    unsigned transport_dbg(tlm::tlm_generic_payload& payload) override {
      return bridge_.target_->transport_dbg(payload);
    }

    Responder responder;

   private:
    Bridge& bridge_;
  };

  Entrance& add_entrance(Responder::Port& initiator) {
    return entrances_.emplace_back(*this, initiator);
  }

  tlm::tlm_sync_enum nb_transport_bw(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                                     sc_core::sc_time& delay) override {
    return requester_->backward(payload, phase, delay);
  }
  void invalidate_direct_mem_ptr(sc_dt::uint64 first, sc_dt::uint64 last) override {
    for (Entrance& entrance : entrances_) entrance.responder.invalidate(first, last);
  }

 protected:
  struct Passage {
    tlm::tlm_generic_payload* payload = nullptr;
    Entrance* entrance = nullptr;
    Ticks time = 0;  // from which its next move may be made
    bool answered = false;
    std::uint64_t beats = 0;
  };

  SC_HAS_PROCESS(Bridge);
  Bridge(const sc_core::sc_module_name& name, TargetPort& target)
      : sc_module(name), target_(target) {
    SC_METHOD(on_wake);
    sensitive << wake_;
    dont_initialize();
  }

  // Takes a request in. Returns whether it ends at once; if not, the bridge ends it later.
  virtual bool accept(const Passage& passage) = 0;
  virtual void take_response(tlm::tlm_generic_payload& payload, Ticks time) = 0;
  // Makes every move that is due, and returns when the next one is.
  virtual Ticks move(Ticks now) = 0;
  virtual sc_core::sc_time blocking_delay(const tlm::tlm_generic_payload& payload) const = 0;

  // Sends the response if it is due. If not, returns when it may be.
  static std::optional<Ticks> respond(const Passage& passage, Ticks now) {
    Responder& responder = passage.entrance->responder;
    const Ticks due = passage.answered ? std::max(passage.time, responder.free()) : kNoTime;
    if (due > now) return due;
    responder.respond(*passage.payload);
    let_go(*passage.payload);
    return std::nullopt;
  }

  std::deque<Entrance> entrances_;
  std::optional<Requester> requester_;
  sc_core::sc_event wake_;

 private:
  void end_of_elaboration() override {
    requester_.emplace(*target_[0], wake_, [this](tlm::tlm_generic_payload& payload, Ticks time) {
      take_response(payload, time);
    });
  }
  void on_wake() { notify_at(wake_, move(now_in_ticks())); }

  TargetPort& target_;
};

}  // namespace npusim::sim
