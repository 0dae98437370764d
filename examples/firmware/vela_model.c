#include "vela_model.h"

// The numbers of the fields in TFLite's schema.
enum { kModelSubgraphs = 2, kModelBuffers = 4, kModelMetadata = 6 };
enum { kGraphTensors = 0, kGraphInputs = 1, kGraphOutputs = 2, kGraphOperators = 3 };
enum { kOperatorInputs = 1, kTensorBuffer = 2, kBufferData = 0, kEntryName = 0, kEntryBuffer = 1 };

static uint32_t word(const uint8_t* at) { return *(const uint32_t*)at; }
static const uint8_t* follow(const uint8_t* offset) { return offset + word(offset); }

// A FlatBuffers table starts with the distance back to a list of its fields' offsets.
static const uint8_t* field(const uint8_t* table, int number) {
  return table + ((const uint16_t*)(table - (int32_t)word(table)))[2 + number];
}

// A vector's elements follow its length.
static const uint8_t* element(const uint8_t* table, int number, uint32_t index) {
  return follow(field(table, number)) + 4 + 4 * index;
}

static const uint8_t* buffer_data(const uint8_t* root, const uint8_t* buffer_number) {
  return element(follow(element(root, kModelBuffers, word(buffer_number))), kBufferData, 0);
}

static int starts_with(const uint8_t* text, const char* start) {
  while (*start != '\0' && *text == *start) ++text, ++start;
  return *start == '\0';
}

// The arena offset of each tensor, after a header of three words.
static const uint32_t* tensor_offsets(const uint8_t* root) {
  for (uint32_t i = 0;; ++i) {
    const uint8_t* entry = follow(element(root, kModelMetadata, i));
    if (starts_with(element(entry, kEntryName, 0), "OfflineMemoryAllocation")) {
      return (const uint32_t*)buffer_data(root, field(entry, kEntryBuffer)) + 3;
    }
  }
}

// The driver's payload is "COP1" and a list of actions, of which the last is the stream.
static void find_stream(const uint8_t* payload, struct VelaModel* model) {
  enum { kConfig = 1, kStream = 2 };
  const uint8_t* action = payload + 4;
  while (action[0] != kStream) action += action[0] == kConfig ? 12 : 4;
  model->stream = action + 4;
  model->stream_bytes = 4 * (action[1] << 16 | word(action) >> 16);
}

void read_vela_model(const uint8_t* file, struct VelaModel* model) {
  const uint8_t* root = follow(file);
  const uint8_t* graph = follow(element(root, kModelSubgraphs, 0));
  const uint8_t* npu_operator = follow(element(graph, kGraphOperators, 0));
  // Its first two inputs are the payload and the constants.
  const uint8_t* data[2];
  for (uint32_t i = 0; i < 2; ++i) {
    const uint32_t tensor = word(element(npu_operator, kOperatorInputs, i));
    data[i] =
        buffer_data(root, field(follow(element(graph, kGraphTensors, tensor)), kTensorBuffer));
  }
  find_stream(data[0], model);
  model->constants = data[1];
  model->input_offset = tensor_offsets(root)[word(element(graph, kGraphInputs, 0))];
  model->output_offset = tensor_offsets(root)[word(element(graph, kGraphOutputs, 0))];
}
