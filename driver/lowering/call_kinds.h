// All that the driver knows about a kind of call is one row of the table in call_kinds.cpp.
#pragma once

#include <npusim/driver/call.h>

#include <cstddef>
#include <span>
#include <string_view>

#include "driver/lowering/call_shapes.h"
#include "driver/lowering/steps.h"

namespace npusim::driver {

// Where a kind of call can have int32.
enum class Int32Use { Nowhere, Output, Anywhere };

struct OperandCount {
  std::size_t least = 1;
  std::size_t most = 1;

  bool allows(std::size_t count) const { return count >= least && count <= most; }
};

struct CallKindRow {
  CallKind kind;
  std::string_view name;
  OperandCount operands;
  Int32Use int32;
  // The fields of the call that it reads, between spaces, under the names that patterns match.
  // "scales" are the Affines, and "clamp" stands for the table too.
  std::string_view attributes;
  Shape (*shape)(const ShapeQuery& query);
  void (*lower)(const lowering::Target& target, const Call& call, lowering::Inputs inputs,
                const Operand& output);
};

std::span<const CallKindRow> call_kinds();  // in the order of CallKind
const CallKindRow& row_of(CallKind kind);
bool has_attribute(CallKind kind, std::string_view attribute);

}  // namespace npusim::driver
