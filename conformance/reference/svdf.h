// SVDF, the streaming layer of keyword spotters: a filter over features, then one over time.
#pragma once

#include "conformance/reference/rounding.h"
#include "conformance/reference/tensor.h"

namespace npusim::reference {

struct SvdfWeights {
  const Tensor& features;  // [filters, input features]
  const Tensor& time;      // [filters, steps]
  const Tensor* bias;      // [units], or null
  int rank = 1;            // the filters that add up to one unit
};

// Takes one step of [batches, features], as float32 or int8, and gives [batches, units]. `state`
// holds each filter's last results, oldest first. As in TFLite, int8 ignores the activation.
Tensor svdf(const Tensor& input, const SvdfWeights& weights, FusedActivation activation,
            Tensor& state, const OutputSpec& output);

}  // namespace npusim::reference
