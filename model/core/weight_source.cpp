#include "model/core/weight_source.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <utility>

namespace npusim {

void reject_weights(std::string cause) {
  throw DeviceFault({.kind = FaultKind::BadWeights, .cause = std::move(cause)});
}

void check_weight_count(std::uint64_t count) {
  constexpr std::uint64_t kMostWeights = std::uint64_t{1} << 29;
  if (count <= kMostWeights) return;
  reject_weights(
      fmt::format("the operation takes {} weights, and the limit is {}", count, kMostWeights));
}

void check_decoded_count(std::string_view reader, int index, std::uint64_t held,
                         std::uint64_t wanted) {
  if (held == wanted) return;
  reject_weights(
      fmt::format("the weight stream of {} {} holds {} weights, but the operation's "
                  "kernel, depths and OFM block take {}",
                  reader, index, held, wanted));
}

}  // namespace npusim
