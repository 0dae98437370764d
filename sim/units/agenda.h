#pragma once

#include <npusim/model/profile.h>

#include <algorithm>
#include <array>

#include "sim/units/parameters.h"

namespace npusim::sim {

// When each unit next takes a step. Within one cycle they go in the order of Unit.
class Agenda {
 public:
  struct Entry {
    Cycle time;
    Unit unit;
  };

  Agenda() { keys_.fill(kNever); }

  // The unit's step is to run at `time`, if not sooner. A step may find nothing to do.
  void wake(Unit unit, Cycle time) {
    std::uint64_t& key = keys_[index(unit)];
    key = std::min(key, time << kUnitBits | index(unit));
  }
  // The same for new work, which a unit looks for anyway when it ends what it is doing.
  void offer(Unit unit, Cycle time) {
    if (time >= working_until_[index(unit)]) wake(unit, time);
  }
  void work(Unit unit, Cycle until) {
    working_until_[index(unit)] = until;
    wake(unit, until);
  }

  // The time is kNever if no unit is due.
  Entry first() const {
    const std::uint64_t key = std::min(
        {std::min(keys_[0], keys_[1]), std::min(keys_[2], keys_[3]), std::min(keys_[4], keys_[5])});
    return {key == kNever ? kNever : key >> kUnitBits,
            static_cast<Unit>(key & ((1U << kUnitBits) - 1))};
  }
  void remove(Unit unit) { keys_[index(unit)] = kNever; }

 private:
  // A key holds the time above the unit, so that the earliest is found without a branch.
  static constexpr int kUnitBits = 3;
  static_assert(kUnitCount == 6);

  static std::size_t index(Unit unit) { return static_cast<std::size_t>(unit); }

  std::array<std::uint64_t, kUnitCount> keys_;
  std::array<Cycle, kUnitCount> working_until_ = {};
};

}  // namespace npusim::sim
