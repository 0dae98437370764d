#include "sim/tlm/burst_port.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "sim/tlm/socket_back_door.h"

namespace npusim::sim {
namespace {

constexpr std::size_t kBlockingStackBytes = 1 << 20;  // the memory runs on it

}  // namespace

BurstPort::BurstPort(const sc_core::sc_module_name& name, int index, const UnitSetting& setting,
                     InitiatorPort& socket, bool may_block)
    : MemoryPort(name), index_(index), setting_(setting), socket_(socket), may_block_(may_block) {
  SC_METHOD(run);
  sensitive << wake_;
  dont_initialize();
  if (may_block) {
    SC_THREAD(run_blocking);
    set_stack_size(kBlockingStackBytes);
  }
}

void BurstPort::end_of_elaboration() {
  const int ports = setting_.parameters.ports[index_];
  if (ports % socket_.size() != 0) {
    throw Error(
        fmt::format("{} is bound to {} targets, which cannot share the NPU's {} port(s) of "
                    "that kind evenly",
                    basename(), socket_.size(), ports));
  }
  lanes_ = ports / socket_.size();
  for (int i = 0; i < socket_.size(); ++i) {
    links_.push_back(
        {Requester(*socket_[i], wake_, [this](tlm::tlm_generic_payload& payload, Ticks time) {
          take_response(payload, time);
        })});
  }
}

void BurstPort::start(const PortTiming& /*timing*/, const StreamSetup& setup) {
  setup_ = setup;
  least_latency_.fill(kNoTime);
  for (Link& link : links_) {
    link.addresses.fill({setting_.clock.period().value(), lanes_});
    link.data = link.addresses;
  }
}

void BurstPort::abandon() {
  // A burst that waited for an earlier one has nothing else to wait for.
  for (Burst& burst : bursts_) {
    if (std::exchange(burst.errand, nullptr) != nullptr && burst.arrived) burst.release();
  }
  sending_.clear();
  spare_errands_.clear();
  for (Errand& errand : errands_) spare_errands_.push_back(&errand);
}

void BurstPort::forget() {
  abandon();
  for (Burst& burst : bursts_) {
    if (burst.get_ref_count() != 0) burst.release();
  }
  happenings_ = {};
  wake_.cancel();
  read_bytes_underway_ = {};
  outstanding_ = {};
  for (Link& link : links_) {
    link.requester.forget();
    link.outstanding = {};
  }
}

void BurstPort::free(tlm::tlm_generic_payload* payload) {
  payload->reset();
  spare_bursts_.push_back(static_cast<Burst*>(payload));
}

void BurstPort::submit(Cycle /*now*/, const Route& route, const Request& request,
                       Transfer& transfer) {
  if (spare_errands_.empty()) spare_errands_.push_back(&errands_.emplace_back());
  Errand& errand = *spare_errands_.back();
  spare_errands_.pop_back();
  errand.runs.assign(request.runs.begin(), request.runs.end());
  errand = {.request = request,
            .route = route,
            .transfer = &transfer,
            .runs = std::move(errand.runs),
            .run_address = request.runs[0].address,
            .start = now_in_ticks()};
  errand.request.runs = {};
  transfer.last_address = transfer.first = transfer.done = kNever;
  transfer.foreseen = false;
  transfer.available = transfer.bytes;
  sending_.push_back(&errand);
  supply();
}

void BurstPort::run() {
  const Ticks now = now_in_ticks();
  while (!happenings_.empty() && happenings_.top().time <= now) {
    const Happening happening = happenings_.top();
    happenings_.pop();
    Burst& burst = *happening.burst;
    if (happening.at_unit) {
      hear(burst);
      continue;
    }
    const int direction = burst.is_write() ? 1 : 0;
    --links_[burst.link].outstanding[burst.route][direction];
    --outstanding_[direction];
    if (burst.is_read())
      read_bytes_underway_[static_cast<std::size_t>(burst.client)] -= burst.range.size();
    schedule(now + setting_.clock.period().value() * setting_.parameters.bus_pipeline_cycles, burst,
             true);
  }

  Ticks next = kNoTime;
  for (Errand* errand : sending_) next = std::min(next, send_from(*errand, now));
  std::erase_if(sending_, [](const Errand* errand) { return errand->all_sent(); });
  notify_at(wake_, happenings_.empty() ? next : std::min(next, happenings_.top().time));
  setting_.clock.note_change();
}

Ticks BurstPort::send_from(Errand& errand, Ticks now) {
  const Request& request = errand.request;
  const Route& route = errand.route;
  const int direction = request.write() ? 1 : 0;
  const int limit = lanes_ * (request.write() ? route.max_writes : route.max_reads);
  while (!errand.all_sent()) {
    const std::uint64_t address = errand.run_address + errand.offset;
    const std::size_t index = target_for(address, links_.size());
    const Link& link = links_[index];
    if (link.outstanding[route.index][direction] >= limit) return kNoTime;

    const std::uint64_t burst_bytes = route.shape.burst_bytes;
    const std::uint64_t bytes = std::min(errand.runs[errand.pattern].bytes - errand.offset,
                                         burst_bytes - (address & (burst_bytes - 1)));
    const Transfer& transfer = *errand.transfer;
    Ticks due = std::max(link.requester.free(), link.addresses[direction].free());
    if (request.write()) {
      const std::uint64_t sent = std::min(transfer.bytes, errand.sent_bytes);
      if (std::min(transfer.bytes, sent + bytes) > transfer.available) return kNoTime;
      const Cycle computed = request.spread * sent / transfer.bytes;
      due = std::max<Ticks>(
          {due, link.data[1].free(), errand.start + computed * setting_.clock.period().value()});
    } else if (const std::uint64_t underway =
                   read_bytes_underway_[static_cast<std::size_t>(request.client)];
               request.buffer_bytes != 0 && underway != 0 &&
               std::cmp_greater(underway + bytes, request.buffer_bytes)) {
      return kNoTime;
    }
    if (due > now) return due;
    send(errand, index, bytes, now);
  }
  return kNoTime;
}

void BurstPort::fill(Burst& burst, const Errand& errand) const {
  const bool write = errand.request.write();
  const auto length = static_cast<unsigned>(burst.range.size());
  burst.set_command(write ? tlm::TLM_WRITE_COMMAND : tlm::TLM_READ_COMMAND);
  burst.set_address(burst.range.begin);
  burst.set_data_ptr(burst.bytes.data());
  burst.set_data_length(length);
  burst.set_streaming_width(length);
  burst.set_byte_enable_ptr(nullptr);
  burst.set_byte_enable_length(0);
  burst.set_dmi_allowed(false);
  burst.set_response_status(tlm::TLM_INCOMPLETE_RESPONSE);
  if (!write) return;

  errand.request.operands->collect(burst.home, burst.range.begin, {burst.bytes.data(), length});
  const Runs::Lanes& lanes = errand.runs[errand.pattern].lanes;
  if (lanes.period == 0) return;
  for (unsigned i = 0; i < length; ++i) {
    const std::uint64_t lane = (errand.offset + i) & (lanes.period - 1U);
    burst.enables[i] =
        lane >= lanes.begin && lane < lanes.end ? TLM_BYTE_ENABLED : TLM_BYTE_DISABLED;
  }
  burst.set_byte_enable_ptr(burst.enables.data());
  burst.set_byte_enable_length(length);
}

void BurstPort::send(Errand& errand, std::size_t index, std::uint64_t bytes, Ticks now) {
  if (spare_bursts_.empty()) spare_bursts_.push_back(&bursts_.emplace_back(this));
  Burst& burst = *spare_bursts_.back();
  spare_bursts_.pop_back();
  burst.acquire();
  const Request& request = errand.request;
  const Runs& runs = errand.runs[errand.pattern];
  const std::uint64_t address = errand.run_address + errand.offset;
  burst.errand = &errand;
  burst.next = nullptr;
  burst.range = {address, address + bytes};
  burst.home = runs.home;
  burst.link = index;
  burst.route = errand.route.index;
  burst.client = request.client;
  burst.sent = now;
  burst.arrived = false;
  fill(burst, errand);
  burst.beats = beats_of(burst, errand.route.shape.beat_bytes);
  (errand.oldest == nullptr ? errand.oldest : errand.newest->next) = &burst;
  errand.newest = &burst;

  errand.sent_bytes += bytes;
  errand.offset += bytes;
  if (errand.offset == runs.bytes) {
    errand.offset = 0;
    if (++errand.run == runs.count()) errand.run = 0, ++errand.pattern;
    if (!errand.all_sent()) errand.run_address = errand.runs[errand.pattern].address_of(errand.run);
  }

  const int direction = request.write() ? 1 : 0;
  Link& link = links_[index];
  ++link.outstanding[burst.route][direction];
  ++outstanding_[direction];
  last_address_[direction] = address;
  link.addresses[direction].carry(now, 1);
  setting_.profiler.count(index_, request.channel, request.write(), {1, burst.beats},
                          request.owner != nullptr ? &request.owner->record : nullptr);
  if (request.write()) {
    link.data[1].carry(now, burst.beats);
    report(errand, bytes, setting_.clock.cycle_at(sc_core::sc_time_stamp()));
  } else {
    read_bytes_underway_[static_cast<std::size_t>(request.client)] += bytes;
  }
  if (errand.all_sent()) {
    errand.transfer->last_address = setting_.clock.cycle_at(sc_core::sc_time_stamp());
    if (request.client == Unit::Dma) setting_.clock.interrupt(request.client);
  }
  link.requester.send(burst);
}

tlm::tlm_sync_enum BurstPort::backward(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                                       sc_core::sc_time& delay) {
  return links_[static_cast<Burst&>(payload).link].requester.backward(payload, phase, delay);
}

void BurstPort::take_response(tlm::tlm_generic_payload& payload, Ticks time) {
  auto& burst = static_cast<Burst&>(payload);
  if (may_block_ && burst.get_response_status() == tlm::TLM_INCOMPLETE_RESPONSE &&
      (blocking_.empty() || blocking_.front() != &burst)) {
    // The target has done nothing, as one does that implements only b_transport.
    blocking_.push_back(&burst);
    return blocking_wake_.notify(sc_core::SC_ZERO_TIME);
  }
  // A read's response begins with its first beat, and a write's follows its last.
  const Ticks data = burst.beats * setting_.clock.period().value() / lanes_;
  const Ticks start = burst.is_write() ? std::max(time, burst.sent + data) - data : time;
  Ticks& least = least_latency_[burst.is_write() ? 1 : 0];
  least = std::min(least, start - burst.sent);
  const Ticks end =
      burst.is_write() ? start + data : links_[burst.link].data[0].carry(time, burst.beats);
  schedule(end, burst, false);
  notify_at(wake_, end);
}

void BurstPort::run_blocking() {
  while (true) {
    for (; !blocking_.empty(); blocking_.pop_front()) {
      Burst& burst = *blocking_.front();
      sc_core::sc_time delay;
      burst.set_address(burst.range.begin);
      links_[burst.link].requester.target().b_transport(burst, delay);
      take_response(burst, now_in_ticks() + delay.value());
    }
    wait(blocking_wake_);
  }
}

void BurstPort::schedule(Ticks time, Burst& burst, bool at_unit) {
  happenings_.push({time, ++scheduled_, &burst, at_unit});
}

void BurstPort::report(const Errand& errand, std::uint64_t bytes, Cycle now) const {
  Transfer& transfer = *errand.transfer;
  const bool awaited = transfer.passed < transfer.awaited;
  transfer.passed += bytes;
  transfer.passed_at = now;
  if (awaited && transfer.passed >= transfer.awaited)
    setting_.clock.interrupt(errand.request.client);
}

void BurstPort::hear(Burst& burst) {
  if (burst.errand == nullptr) return burst.release();
  burst.arrived = true;
  Errand& errand = *burst.errand;
  if (burst.get_response_status() == tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE &&
      burst.get_byte_enable_ptr() != nullptr) {
    send_again_in_parts(burst);
  } else if (burst.is_response_error()) {
    return fail(burst);
  }

  const Request& request = errand.request;
  Transfer& transfer = *errand.transfer;
  const Cycle cycle = setting_.clock.cycle_at(sc_core::sc_time_stamp());
  while (errand.oldest != nullptr && errand.oldest->arrived) {
    Burst& heard = *std::exchange(errand.oldest, errand.oldest->next);
    if (!request.write()) {
      if (request.operands != nullptr) {
        request.operands->deliver(request.channel, heard.range.begin,
                                  {heard.bytes.data(), heard.range.size()});
      }
      report(errand, heard.range.size(), cycle);
    }
    if (transfer.first == kNever) {
      transfer.first = cycle;
      if (request.client == Unit::Dma) setting_.clock.interrupt(request.client);
    }
    heard.errand = nullptr;
    heard.release();
  }
  if (errand.oldest != nullptr || !errand.all_sent()) return;
  transfer.done = cycle;
  setting_.clock.interrupt(request.client);
  spare_errands_.push_back(&errand);
}

// For a memory without byte enables, each stretch of enabled bytes becomes a write of its own.
void BurstPort::send_again_in_parts(const Burst& burst) {
  Errand& errand = *burst.errand;
  const bool was_sent = errand.all_sent();
  const auto* const first = burst.enables.data();
  const auto* const last = first + burst.range.size();
  for (const auto* begin = std::find(first, last, TLM_BYTE_ENABLED); begin != last;) {
    const auto* const end = std::find(begin, last, TLM_BYTE_DISABLED);
    errand.runs.push_back({.address = burst.range.begin + (begin - first),
                           .bytes = static_cast<std::uint64_t>(end - begin),
                           .home = burst.home});
    begin = std::find(end, last, TLM_BYTE_ENABLED);
  }
  if (!was_sent || errand.all_sent()) return;
  errand.run_address = errand.runs[errand.pattern].address;
  sending_.push_back(&errand);
}

void BurstPort::fail(const Burst& burst) {
  const Request& request = burst.errand->request;
  const Access access = {
      request.what, request.region,  request.region < 0 ? 0 : setup_.region_bases[request.region],
      burst.range,  request.write(), request.channel};
  Fault fault = error_response(access, setup_, burst).fault();
  if (request.owner != nullptr) fault = located(fault, request.owner->command);
  setting_.clock.fail(std::make_exception_ptr(PortFault(fault)));
  abandon();
}

Cycle BurstPort::least_latency(bool write) const {
  const Ticks least = least_latency_[write ? 1 : 0];
  return (least == kNoTime ? 0 : least / setting_.clock.period().value()) +
         setting_.parameters.bus_pipeline_cycles;
}

void BurstPort::probe(Cycle /*now*/, Probes& probes) const {
  const PortTraffic& total = setting_.profiler.profile().ports[index_];
  probes.add("reading", 1, outstanding_[0] != 0 ? 1 : 0);
  probes.add("writing", 1, outstanding_[1] != 0 ? 1 : 0);
  probes.add("read_address", 40, last_address_[0]);
  probes.add("write_address", 40, last_address_[1]);
  probes.add("read_beats", 32, total.read_beats);
  probes.add("write_beats", 32, total.write_beats);
  probes.add("reads_outstanding", 10, outstanding_[0]);
  probes.add("writes_outstanding", 10, outstanding_[1]);
}

}  // namespace npusim::sim
