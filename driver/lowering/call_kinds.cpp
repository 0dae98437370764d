#include "driver/lowering/call_kinds.h"

#include <algorithm>
#include <cstdint>
#include <iterator>

#include "driver/shapes/refusal.h"

namespace npusim::driver {
namespace lowering {
namespace {

using enum CallKind;
using enum Int32Use;

// clang-format off
constexpr CallKindRow kCallKinds[] = {
  {Copy,          "copy",           {1, 1},        Anywhere, "",                          broadcast_shape, lower_copy},
  {Fill,          "fill",           {0, 0},        Anywhere, "fill",                      broadcast_shape, lower_fill},
  {Pad,           "pad",            {1, 1},        Anywhere, "before after fill",         padded_shape,    lower_pad},
  {Concat,        "concat",         {1, SIZE_MAX}, Anywhere, "scales axes",               joined_shape,    lower_concat},
  {Requantize,    "requantize",     {1, 1},        Anywhere, "scales clamp rounding",     same_shape,      lower_requantize},
  {Tanh,          "tanh",           {1, 1},        Nowhere,  "scales clamp",              same_shape,      lower_s_curve},
  {Sigmoid,       "sigmoid",        {1, 1},        Nowhere,  "scales clamp",              same_shape,      lower_s_curve},
  {LeakyRelu,     "leaky-relu",     {1, 1},        Nowhere,  "scales clamp alpha",        same_shape,      lower_leaky_relu},
  {Conv,          "conv",           {1, 1},        Output,   "scales clamp weights kernel stride dilation padding groups",
                                                                                          convolved_shape, lower_conv},
  {Linear,        "linear",         {1, 1},        Output,   "scales clamp weights",      linear_shape,    lower_linear},
  {Matmul,        "matmul",         {2, 2},        Anywhere, "scales clamp",              matmul_shape,    lower_matmul},
  {MaxPool,       "max-pool",       {1, 1},        Nowhere,  "scales clamp kernel stride dilation padding",
                                                                                          pooled_shape,    lower_pool},
  {AveragePool,   "average-pool",   {1, 1},        Nowhere,  "scales clamp kernel stride dilation padding",
                                                                                          pooled_shape,    lower_pool},
  {Mean,          "mean",           {1, 1},        Anywhere, "scales clamp axes",         reduced_shape,   lower_reduction},
  {Sum,           "sum",            {1, 1},        Anywhere, "scales clamp axes",         reduced_shape,   lower_reduction},
  {Add,           "add",            {2, 2},        Anywhere, "scales clamp",              broadcast_shape, lower_binary},
  {Sub,           "sub",            {2, 2},        Anywhere, "scales clamp",              broadcast_shape, lower_binary},
  {Mul,           "mul",            {2, 2},        Anywhere, "scales clamp",              broadcast_shape, lower_binary},
  {Min,           "min",            {2, 2},        Anywhere, "scales clamp",              broadcast_shape, lower_binary},
  {Max,           "max",            {2, 2},        Anywhere, "scales clamp",              broadcast_shape, lower_binary},
  {Cast,          "cast",           {1, 1},        Anywhere, "",                          same_shape,      lower_copy},
  {Compare,       "compare",        {2, 2},        Anywhere, "scales comparison",         broadcast_shape, lower_compare},
  {DynamicConv,   "dynamic-conv",   {2, 3},        Anywhere, "scales clamp stride dilation padding groups",
                                                                                          convolved_shape, lower_dynamic_conv},
  {DynamicLinear, "dynamic-linear", {2, 3},        Anywhere, "scales clamp",              linear_shape,    lower_dynamic_linear},
};
// clang-format on

constexpr bool rows_are_in_order() {
  for (std::size_t i = 0; i < std::size(kCallKinds); ++i) {
    if (kCallKinds[i].kind != static_cast<CallKind>(i)) return false;
  }
  return true;
}
static_assert(rows_are_in_order());

}  // namespace
}  // namespace lowering

std::span<const CallKindRow> call_kinds() { return lowering::kCallKinds; }

const CallKindRow& row_of(CallKind kind) {
  const auto index = static_cast<std::size_t>(kind);
  if (index >= call_kinds().size()) refuse_call("there is no kind of call {}", index);
  return call_kinds()[index];
}

bool has_attribute(CallKind kind, std::string_view attribute) {
  for (std::string_view rest = row_of(kind).attributes; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find(' '));
    if (word == attribute) return true;
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
  }
  return false;
}

std::string_view to_string(CallKind kind) { return row_of(kind).name; }

}  // namespace npusim::driver
