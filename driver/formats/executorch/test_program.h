// Writes small ExecuTorch programs for tests, as the exporter would.
#pragma once

#include <npusim/driver/model.h>
#include <pte_schema_generated.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "model/base/bytes.h"

namespace npusim::test {

class ProgramWriter {
 public:
  template <typename Table>
  using Offsets = std::vector<flatbuffers::Offset<Table>>;
  static constexpr std::int8_t kInt8 = 1;
  static constexpr std::int8_t kFloat = 6;
  static constexpr std::int8_t kBool = 11;

  std::vector<int> inputs;
  std::vector<int> outputs;
  std::int64_t planned_bytes = 1 << 16;
  // Of delegates.
  std::string backend = "EthosUBackend";
  std::string flags;
  std::size_t block_rank = 6;
  std::string weights_key;  // unless empty, the weights are external data of this name
  std::map<std::string, driver::Bytes> more_blocks;
  bool in_segment = false;

  // Each returns the value's index. A tensor without an offset has no planned memory.
  int tensor(std::int8_t type, const Shape& shape, int offset = -1,
             const std::vector<std::uint8_t>& order = {}) {
    const std::vector<int> sizes(shape.begin(), shape.end());
    const auto place = offset < 0 ? flatbuffers::Offset<driver::pte_schema::Allocation>()
                                  : driver::pte_schema::CreateAllocation(builder_, 1, offset);
    return value(
        driver::pte_schema::CreateTensorDirect(builder_, type, 0, &sizes, &order, 0, place));
  }
  int integer(std::int64_t number) {
    return value(driver::pte_schema::CreateInteger(builder_, number));
  }
  int real(double number) { return value(driver::pte_schema::CreateReal(builder_, number)); }
  int flag(bool truth) { return value(driver::pte_schema::CreateBoolean(builder_, truth)); }

  void call(const std::string& name, const std::vector<int>& arguments) {
    operators_.push_back(driver::pte_schema::CreateOperatorDirect(builder_, name.c_str()));
    instruction(driver::pte_schema::CreateKernelCallDirect(
        builder_, static_cast<int>(operators_.size()) - 1, &arguments));
  }
  void jump_unless(int condition, int target) {
    instruction(driver::pte_schema::CreateJumpIfFalse(builder_, condition, target));
  }
  void move(int from, int to) { instruction(driver::pte_schema::CreateMove(builder_, from, to)); }

  // Wraps a model of one stream.
  void delegate(const driver::Model& model, const std::vector<int>& arguments) {
    namespace schema = driver::pte_schema;
    const int index = static_cast<int>(delegates_.size());
    const driver::Bytes spec(flags.begin(), flags.end());
    const std::vector specs = {schema::CreateCompileSpecDirect(builder_, "compile_flags", &spec)};
    delegates_.push_back(schema::CreateDelegateDirect(
        builder_, backend.c_str(), schema::CreateDataReference(builder_, in_segment ? 1 : 0, index),
        &specs));
    const driver::Bytes data = blocks(model);
    inline_data_.push_back(schema::CreateInlineDataDirect(builder_, in_segment ? nullptr : &data));
    segments_.push_back(
        schema::CreateSegment(builder_, tail_.size(), in_segment ? data.size() : 0));
    if (in_segment) tail_.insert(tail_.end(), data.begin(), data.end());
    instruction(schema::CreateDelegateCallDirect(builder_, index, &arguments));
  }

  // Ends a method. The next one starts empty.
  void end_method(const char* name) {
    const std::vector chains = {driver::pte_schema::CreateChainDirect(builder_, &instructions_)};
    const std::vector<std::int64_t> sizes = {0, planned_bytes};
    plans_.push_back(driver::pte_schema::CreatePlanDirect(
        builder_, name, &values_, &inputs, &outputs, &chains, &operators_, &delegates_, &sizes));
    values_.clear();
    instructions_.clear();
    operators_.clear();
  }

  driver::Bytes finish() {
    if (plans_.empty()) end_method("forward");
    driver::pte_schema::FinishProgramBuffer(
        builder_, driver::pte_schema::CreateProgramDirect(builder_, 0, &plans_, nullptr,
                                                          &inline_data_, &segments_));
    return with_header(builder_, {0x18'30306865, 0, builder_.GetSize() + 32U, 0}, tail_);
  }

  static driver::Bytes external_file(const char* key, ByteSpan data) {
    namespace schema = driver::pte_schema;
    flatbuffers::FlatBufferBuilder builder;
    const std::vector segments = {schema::CreateSegment(builder, 0, data.size())};
    const std::vector names = {schema::CreateNamedSegmentDirect(builder, key, 0)};
    builder.Finish(schema::CreateExternalDataDirect(builder, &segments, &names), "FT01");
    return with_header(builder, {0x20'31304846, 0, 0, builder.GetSize() + 32U}, data);
  }

 private:
  // The header of four words goes after the identifier, and the segments after all.
  static driver::Bytes with_header(const flatbuffers::FlatBufferBuilder& builder,
                                   const std::vector<std::uint64_t>& header, ByteSpan tail) {
    driver::Bytes file(builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize());
    file.insert(file.begin() + 8, as_byte_span(header).begin(), as_byte_span(header).end());
    file[0] += 32;
    file.insert(file.end(), tail.begin(), tail.end());
    return file;
  }

  template <typename Table>
  int value(flatbuffers::Offset<Table> table) {
    values_.push_back(driver::pte_schema::CreateValue(
        builder_, driver::pte_schema::ValueKindTraits<Table>::enum_value, table.Union()));
    return static_cast<int>(values_.size()) - 1;
  }

  template <typename Table>
  void instruction(flatbuffers::Offset<Table> table) {
    instructions_.push_back(driver::pte_schema::CreateInstruction(
        builder_, driver::pte_schema::InstructionKindTraits<Table>::enum_value, table.Union()));
  }

  std::vector<int> operand_list(const driver::Model& model, const std::vector<int>& indices) const {
    std::vector<int> words = {static_cast<int>(indices.size())};
    for (const int index : indices) {
      const driver::ModelTensor& operand = model.tensors[index];
      words.insert(words.end(), block_rank - operand.shape.size(), 1);
      words.insert(words.end(), operand.shape.begin(), operand.shape.end());
      words.insert(words.end(),
                   {1, static_cast<int>(operand.placement->offset), driver::kArenaRegion});
    }
    return words;
  }

  driver::Bytes blocks(const driver::Model& model) const {
    driver::Bytes bytes;
    const auto add = [&](const std::string& name, ByteSpan data, bool external = false) {
      const std::size_t start = bytes.size();
      const auto size = static_cast<std::uint32_t>(data.size());
      bytes.resize(start + 32 + (data.size() + 15) / 16 * 16);
      std::ranges::copy(name, &bytes[start]);
      std::memcpy(&bytes[start + 16], &size, 4);
      bytes[start + 20] = external ? 1 : 0;
      std::ranges::copy(data, bytes.data() + start + 32);
    };
    const driver::NpuStream& stream = model.streams[0];
    std::vector<std::uint32_t> payload = {
        0x31504F43, 1, model.config.config_word(), 0x10066001,
        static_cast<std::uint32_t>(2 | stream.words.size() << 16)};
    payload.insert(payload.end(), stream.words.begin(), stream.words.end());
    add("vela_bin_stream", {});
    add("cmd_data", as_byte_span(payload));
    add("weight_data", weights_key.empty() ? stream.constants : as_byte_span(weights_key),
        !weights_key.empty());
    add("scratch_size", as_byte_span(std::vector{static_cast<int>(model.arena_bytes())}));
    for (const auto& [name, data] : more_blocks) add(name, data);
    add("inputs", as_byte_span(operand_list(model, model.inputs)));
    add("outputs", as_byte_span(operand_list(model, model.outputs)));
    add("vela_end_stream", {});
    return bytes;
  }

  flatbuffers::FlatBufferBuilder builder_;
  Offsets<driver::pte_schema::Value> values_;
  Offsets<driver::pte_schema::Instruction> instructions_;
  Offsets<driver::pte_schema::Operator> operators_;
  Offsets<driver::pte_schema::Delegate> delegates_;
  Offsets<driver::pte_schema::InlineData> inline_data_;
  Offsets<driver::pte_schema::Segment> segments_;
  Offsets<driver::pte_schema::Plan> plans_;
  driver::Bytes tail_;
};

}  // namespace npusim::test
