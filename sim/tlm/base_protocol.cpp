#include "sim/tlm/base_protocol.h"

namespace npusim::sim {

void Requester::end_request(const tlm::tlm_generic_payload& payload, Ticks time) {
  if (open_ != &payload) return;
  open_ = nullptr;
  free_ = time;
}

void Requester::send(tlm::tlm_generic_payload& payload) {
  open_ = &payload;
  tlm::tlm_phase phase = tlm::BEGIN_REQ;
  sc_core::sc_time delay;
  const tlm::tlm_sync_enum status = target_.nb_transport_fw(payload, phase, delay);
  if (status == tlm::TLM_ACCEPTED) return;
  const Ticks time = now_in_ticks() + delay.value();
  if (status == tlm::TLM_UPDATED && phase == tlm::END_REQ) return end_request(payload, time);
  if (status == tlm::TLM_UPDATED && phase != tlm::BEGIN_RESP) return;  // an ignorable phase

  // A response ends the request too, at its own time.
  end_request(payload, time);
  if (status == tlm::TLM_UPDATED) {
    phase = tlm::END_RESP;
    target_.nb_transport_fw(payload, phase, delay);
  }
  on_response_(payload, time);
}

tlm::tlm_sync_enum Requester::backward(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                                       sc_core::sc_time& delay) {
  if (phase != tlm::END_REQ && phase != tlm::BEGIN_RESP) return tlm::TLM_ACCEPTED;
  const Ticks time = now_in_ticks() + delay.value();
  if (open_ == &payload) notify_at(freed_, time);
  end_request(payload, time);
  if (phase == tlm::END_REQ) return tlm::TLM_ACCEPTED;
  on_response_(payload, time);
  return tlm::TLM_COMPLETED;
}

void Responder::end_request(tlm::tlm_generic_payload& payload) {
  tlm::tlm_phase phase = tlm::END_REQ;
  sc_core::sc_time delay;
  initiator_->nb_transport_bw(payload, phase, delay);
}

void Responder::respond(tlm::tlm_generic_payload& payload) {
  open_ = true;
  tlm::tlm_phase phase = tlm::BEGIN_RESP;
  sc_core::sc_time delay;
  const tlm::tlm_sync_enum status = initiator_->nb_transport_bw(payload, phase, delay);
  if (status == tlm::TLM_COMPLETED || (status == tlm::TLM_UPDATED && phase == tlm::END_RESP)) {
    open_ = false;
    free_ = now_in_ticks() + delay.value();
  }
}

tlm::tlm_sync_enum Responder::end_response(const sc_core::sc_time& delay) {
  open_ = false;
  free_ = now_in_ticks() + delay.value();
  notify_at(freed_, free_);
  return tlm::TLM_COMPLETED;
}

}  // namespace npusim::sim
