// The schedules of one operation, and the order in which to try them.
#pragma once

#include <array>
#include <optional>
#include <random>

#include "driver/graph/arena.h"

namespace npusim::driver::graph {

// Every legal combination of block, weight order, layout, stripes and weight slicing. Those that
// differ only in block and order lie together, the most promising first.
std::vector<SiteChoice> schedule_space(const Plan& plan, const Arena& arena, int site);

// Proposes each schedule at most once, and so in the end all. It starts with the best-looking
// block of each way to fetch weights; then it takes turns between the best schedule's next block
// by estimate, and its nearest neighbour.
class ScheduleSearch {
 public:
  ScheduleSearch(const std::vector<SiteChoice>& space, std::uint64_t seed);

  // Null once all have been proposed. `best` needs a block.
  const SiteChoice* next(const SiteChoice& best);

 private:
  using Position = std::array<float, 8>;
  static Position position_of(const SiteChoice& choice);

  std::optional<std::size_t> next_opening(const SiteChoice& best) const;
  std::optional<std::size_t> next_block(const SiteChoice& best) const;
  std::optional<std::size_t> nearest(const SiteChoice& best);

  const std::vector<SiteChoice>& space_;
  std::vector<Position> positions_;
  std::vector<bool> proposed_;
  std::mt19937_64 random_;
  int turn_ = 0;
};

}  // namespace npusim::driver::graph
