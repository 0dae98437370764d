#pragma once

#include <array>
#include <deque>
#include <queue>
#include <tlm>
#include <vector>

#include "sim/tlm/base_protocol.h"
#include "sim/units/memory_port.h"
#include "sim/units/unit_module.h"

namespace npusim::sim {

using InitiatorPort = sc_core::sc_port_b<tlm::tlm_fw_transport_if<>>;

inline constexpr std::size_t kMaxBurstBytes = 256;

// Of the targets that a socket is bound to, the one that gets this address.
inline std::size_t target_for(std::uint64_t address, std::size_t targets) {
  return targets == 1 ? 0 : address / kMaxBurstBytes % targets;
}

// The TLM bus: cuts requests into bursts, sends them through a socket under the registers' limits,
// and tells the units when they have passed. The oldest request that can go does.
//
// Each target of the socket is a link, and stands for an equal share of the NPU's ports of this
// kind. A port passes one address and one beat per cycle in each direction.
class BurstPort final : public MemoryPort, public tlm::tlm_mm_interface {
 public:
  // With `may_block` it has a thread for a target that implements only b_transport.
  BurstPort(const sc_core::sc_module_name& name, int index, const UnitSetting& setting,
            InitiatorPort& socket, bool may_block);

  bool sends_bursts() const override { return true; }
  void start(const PortTiming& timing, const StreamSetup& setup) override;
  // Bursts on their way still end, as the protocol demands, but go unheard.
  void abandon() override;
  // Drops those too. The target must do the same.
  void forget();
  void submit(Cycle now, const Route& route, const Request& request, Transfer& transfer) override;
  void supply() override { wake_.notify(sc_core::SC_ZERO_TIME); }
  Cycle read_latency() const override { return least_latency(false); }
  Cycle write_latency() const override { return least_latency(true); }
  void probe(Cycle now, Probes& probes) const override;

  tlm::tlm_sync_enum backward(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                              sc_core::sc_time& delay);

 private:
  struct Errand;
  struct Burst : tlm::tlm_generic_payload {
    explicit Burst(tlm::tlm_mm_interface* pool) : tlm_generic_payload(pool) {}

    Errand* errand = nullptr;  // null once abandoned
    Burst* next = nullptr;     // of the errand
    ByteRange range;           // an interconnect may change the payload's own address
    ByteRange home;
    std::size_t link = 0;
    int route = 0;
    Unit client = Unit::Sequencer;
    std::uint64_t beats = 0;
    Ticks sent = 0;
    bool arrived = false;
    std::array<std::uint8_t, kMaxBurstBytes> bytes = {};
    std::array<std::uint8_t, kMaxBurstBytes> enables = {};
  };
  // A request, and how far it has come.
  struct Errand {
    Request request;
    Route route;
    Transfer* transfer = nullptr;
    RunList runs;
    std::size_t pattern = 0;  // in `runs`
    std::uint64_t run = 0;    // of that pattern
    std::uint64_t run_address = 0;
    std::uint64_t offset = 0;  // into that run
    std::uint64_t sent_bytes = 0;
    Ticks start = 0;
    Burst* oldest = nullptr;  // of those on their way, which are heard in order
    Burst* newest = nullptr;

    bool all_sent() const { return pattern == runs.size(); }
  };
  // Each array has an entry for reads, and one for writes.
  struct Link {
    Requester requester;
    std::array<DataBus, 2> addresses = {};
    std::array<DataBus, 2> data = {};
    std::array<std::array<int, 2>, 4> outstanding = {};  // by route
  };
  // A burst's last beat passes, which frees its slot; the unit hears of it later.
  struct Happening {
    Ticks time = 0;
    std::uint64_t order = 0;
    Burst* burst = nullptr;
    bool at_unit = false;

    bool operator>(const Happening& other) const {
      return time != other.time ? time > other.time : order > other.order;
    }
  };

  SC_HAS_PROCESS(BurstPort);
  void end_of_elaboration() override;
  void free(tlm::tlm_generic_payload* payload) override;
  void run();
  void run_blocking();
  // Returns when to try again; kNoTime if an event will tell.
  Ticks send_from(Errand& errand, Ticks now);
  void send(Errand& errand, std::size_t index, std::uint64_t bytes, Ticks now);
  void fill(Burst& burst, const Errand& errand) const;
  void take_response(tlm::tlm_generic_payload& payload, Ticks time);
  void schedule(Ticks time, Burst& burst, bool at_unit);
  void hear(Burst& burst);
  void send_again_in_parts(const Burst& burst);
  void fail(const Burst& burst);
  void report(const Errand& errand, std::uint64_t bytes, Cycle now) const;
  Cycle least_latency(bool write) const;

  int index_;
  UnitSetting setting_;
  InitiatorPort& socket_;
  bool may_block_;
  StreamSetup setup_;
  int lanes_ = 1;  // ports per link
  std::deque<Link> links_;
  sc_core::sc_event wake_;

  std::deque<Burst> bursts_;
  std::vector<Burst*> spare_bursts_;
  std::deque<Errand> errands_;
  std::vector<Errand*> spare_errands_;
  std::vector<Errand*> sending_;  // oldest first
  std::priority_queue<Happening, std::vector<Happening>, std::greater<>> happenings_;
  std::uint64_t scheduled_ = 0;
  std::array<std::uint64_t, kUnitCount> read_bytes_underway_ = {};

  std::deque<Burst*> blocking_;
  sc_core::sc_event blocking_wake_;

  std::array<Ticks, 2> least_latency_ = {kNoTime, kNoTime};
  std::array<int, 2> outstanding_ = {};
  std::array<std::uint64_t, 2> last_address_ = {};
};

}  // namespace npusim::sim
