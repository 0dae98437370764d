// The LSTM of TFLite Micro, which Vela follows. On integers, TFLite's own uses another tanh and
// logistic function, and differs by a code or two.
#pragma once

#include "conformance/reference/tensor.h"

namespace npusim::reference {

struct LstmGate {
  const Tensor& input_weights;
  const Tensor& recurrent_weights;
  const Tensor& bias;
};

struct LstmCell {
  LstmGate input;
  LstmGate forget;
  LstmGate update;
  LstmGate output;
  float clip = 0;  // of the cell state; 0 is none
};

struct LstmState {
  Tensor hidden;  // [batches, units]
  Tensor cell;    // the same; for integers, int16 with a scale that is a power of two
};

// The input is [batches, steps, features], or [steps, batches, features] if `time_major`. The
// result holds the hidden state after each step.
Tensor lstm(const Tensor& input, const LstmCell& cell, bool time_major, LstmState& state,
            const OutputSpec& output);

}  // namespace npusim::reference
