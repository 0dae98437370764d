#include "conformance/fuzz/shrink.h"

#include <utility>

namespace npusim::conformance {
namespace {

class Shrinker {
 public:
  Shrinker(ChoiceRecord failing, const FailureCheck& fails, int runs)
      : best_(std::move(failing)), fails_(fails), runs_left_(runs) {}

  ChoiceRecord run() {
    for (ChoiceRecord before; before != best_;) {
      before = best_;
      drop_steps();
      for (std::size_t step = 0; step < best_.size(); ++step) {
        for (std::size_t index = 0; has(step, index); ++index) lower(step, index);
      }
    }
    return best_;
  }

 private:
  bool has(std::size_t step, std::size_t index) const {
    return step < best_.size() && index < best_[step].size();
  }

  // Accepts only records that are simpler, so the search ends.
  bool attempt(const ChoiceRecord& candidate) {
    if (runs_left_ <= 0) return false;
    --runs_left_;
    std::optional<ChoiceRecord> used = fails_(candidate);
    if (!used || (used->size() == best_.size() ? *used >= best_ : used->size() > best_.size())) {
      return false;
    }
    best_ = std::move(*used);
    return true;
  }

  void drop_steps() {
    for (std::size_t step = best_.size() - 1; step >= 1 && best_.size() > 2; --step) {
      if (step >= best_.size()) continue;
      ChoiceRecord candidate = best_;
      candidate.erase(candidate.begin() + static_cast<std::ptrdiff_t>(step));
      attempt(candidate);
    }
  }

  void lower(std::size_t step, std::size_t index) {
    // A wide draw is a seed or a multiplier, which is not simpler for being halved.
    constexpr std::uint64_t kWide = 1 << 16;
    const auto set = [&](std::uint64_t value) {
      ChoiceRecord candidate = best_;
      candidate[step][index] = value;
      return attempt(candidate);
    };
    if (best_[step][index] == 0 || set(0) || best_[step][index] > kWide) return;
    for (std::uint64_t passing = 0; has(step, index) && passing + 1 < best_[step][index];) {
      const std::uint64_t middle = (passing + best_[step][index]) / 2;
      if (!set(middle)) passing = middle;
    }
  }

  ChoiceRecord best_;
  const FailureCheck& fails_;
  int runs_left_;
};

}  // namespace

ChoiceRecord shrink(ChoiceRecord failing, const FailureCheck& fails, int runs) {
  return Shrinker(std::move(failing), fails, runs).run();
}

}  // namespace npusim::conformance
