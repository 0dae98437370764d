// The elementwise operations that make and combine truth values.
#pragma once

#include <npusim/model/operation.h>

namespace npusim {

constexpr bool is_comparison(OpKind kind) {
  return kind == OpKind::Equal || kind == OpKind::NotEqual || kind == OpKind::GreaterEqual ||
         kind == OpKind::Greater;
}

constexpr bool is_bitwise(OpKind kind) {
  return kind == OpKind::And || kind == OpKind::Or || kind == OpKind::Xor || kind == OpKind::Not ||
         kind == OpKind::AndNot;
}

}  // namespace npusim
