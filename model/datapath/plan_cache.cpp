#include "model/datapath/plan_cache.h"

#include <algorithm>
#include <string_view>

namespace npusim {
namespace {

constexpr std::size_t kPlansPerOffset = 8;
constexpr std::size_t kMostCachedBytes = std::size_t{1} << 30;
constexpr std::size_t kBytesPerSweep = std::size_t{1} << 24;

bool plan_matches(const KernelPlan& plan, const KernelOperation& op, const StreamBytes& weights,
                  const StreamBytes& records) {
  if (plan.op != op) return false;
  return plan.records.equals(records) && (!plan.weights || plan.weights->made_from(weights));
}

std::size_t own_bytes(const KernelPlan& plan) {
  return sizeof plan + plan.records.size() + plan.channels.size() * sizeof(OutputScaling) +
         plan.brick_scales.size() * sizeof(BrickScale) +
         plan.wide_scales.size() * sizeof(WideScale) + plan.initial.size() * sizeof(std::int32_t);
}

}  // namespace

std::shared_ptr<const KernelPlan> PlanCache::plan(const KernelOperation& op,
                                                  const StreamBytes& weights,
                                                  const StreamBytes& records) {
  if (bytes_since_sweep_ > kBytesPerSweep) forget_unused();
  auto& candidates = plans_[op.offset];
  for (const auto& candidate : candidates) {
    if (plan_matches(*candidate, op, weights, records)) return candidate;
  }
  auto made =
      make_plan(config_, op, simd_, has_weights(op.kind) ? packed(op, weights) : nullptr, records);
  if (candidates.size() == kPlansPerOffset) candidates.erase(candidates.begin());
  bytes_since_sweep_ += own_bytes(*made);
  return candidates.emplace_back(std::move(made));
}

std::shared_ptr<const PackedWeights> PlanCache::packed(const KernelOperation& op,
                                                       const StreamBytes& encoded) {
  const WeightFormat format = weight_format(config_, op, simd_);
  const std::size_t hash = std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(encoded[0].data()), encoded[0].size()});
  for (auto [entry, end] = weights_.equal_range(hash); entry != end; ++entry) {
    auto known = entry->second.lock();
    if (known && known->format() == format && known->made_from(encoded)) return known;
  }
  auto made = std::make_shared<const PackedWeights>(config_, op, format, encoded);
  weights_.emplace(hash, made);
  bytes_since_sweep_ += made->memory_bytes();
  return made;
}

void PlanCache::forget_unused() {
  std::erase_if(weights_, [](const auto& entry) { return entry.second.expired(); });
  std::size_t bytes = 0;
  for (const auto& [hash, weights] : weights_) bytes += weights.lock()->memory_bytes();
  for (const auto& [offset, candidates] : plans_) {
    for (const auto& plan : candidates) bytes += own_bytes(*plan);
  }
  if (bytes > kMostCachedBytes) plans_.clear();
  bytes_since_sweep_ = 0;
}

}  // namespace npusim
