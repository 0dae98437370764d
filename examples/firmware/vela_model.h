// Reads a .tflite file that Vela has turned into one NPU operator. It trusts the file.
#pragma once

#include <stdint.h>

struct VelaModel {
  const uint8_t* stream;
  uint32_t stream_bytes;
  const uint8_t* constants;
  uint32_t input_offset;  // in the arena
  uint32_t output_offset;
};

void read_vela_model(const uint8_t* file, struct VelaModel* model);
