#include "conformance/verify/truth_values.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "model/core/logic_kinds.h"

namespace npusim::conformance {

void restate_truth_values(std::span<Piece> pieces) {
  constexpr std::uint8_t kTrue = 0xFF;
  std::vector<bool> holds_truths(pieces.size());
  for (std::size_t index = 0; index < pieces.size(); ++index) {
    Piece& piece = pieces[index];
    if (!piece.operation || piece.values.type != DataType::Int8) continue;
    const OpKind kind = piece.operation->kind;
    const bool passes_on =
        (is_bitwise(kind) || is_pool(kind)) && !piece.sources.empty() &&
        std::ranges::all_of(piece.sources, [&](int source) { return holds_truths[source]; });
    holds_truths[index] = (is_comparison(kind) || passes_on) &&
                          std::ranges::all_of(piece.values.bytes, [](std::uint8_t byte) {
                            return byte == 0 || byte == kTrue;
                          });
    if (holds_truths[index]) std::ranges::replace(piece.values.bytes, kTrue, std::uint8_t{1});
  }
}

}  // namespace npusim::conformance
