#pragma once

#include <npusim/model/memory.h>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <utility>

namespace npusim {

// Values on disjoint ranges of bytes. A later assignment cuts earlier ones.
template <typename Value>
class RangeMap {
 public:
  void assign(ByteRange range, Value value) {
    if (range.empty()) return;
    erase(range);
    entries_.emplace(range.end, Entry{range.begin, std::move(value)});
  }

  void erase(ByteRange range) {
    if (range.empty()) return;
    auto entry = entries_.upper_bound(range.begin);
    while (entry != entries_.end() && entry->second.begin < range.end) {
      if (entry->second.begin < range.begin) entries_.emplace(range.begin, entry->second);
      if (entry->first > range.end) {
        entry->second.begin = range.end;
        return;
      }
      entry = entries_.erase(entry);
    }
  }

  template <typename Predicate>
  void erase_if(Predicate predicate) {
    std::erase_if(entries_, [&](const auto& entry) {
      return predicate(ByteRange{entry.second.begin, entry.first}, entry.second.value);
    });
  }

  const Value* find(std::uint64_t address) const {
    const auto entry = entries_.upper_bound(address);
    if (entry == entries_.end() || entry->second.begin > address) return nullptr;
    return &entry->second.value;
  }

  // Calls visit(ByteRange, const Value&) for the parts that lie in `range`, ascending.
  template <typename Visit>
  void for_each(ByteRange range, Visit&& visit) const {
    for (auto entry = entries_.upper_bound(range.begin);
         entry != entries_.end() && entry->second.begin < range.end; ++entry) {
      visit(
          ByteRange{std::max(range.begin, entry->second.begin), std::min(range.end, entry->first)},
          entry->second.value);
    }
  }

 private:
  struct Entry {
    std::uint64_t begin;
    Value value;
  };
  std::map<std::uint64_t, Entry> entries_;  // by end
};

}  // namespace npusim
