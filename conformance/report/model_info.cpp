#include "conformance/report/model_info.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <map>

#include "conformance/report/report.h"
#include "conformance/sources/tflite/host_executor.h"
#include "conformance/tensors/tensor_fit.h"
#include "driver/formats/region_use.h"
#include "model/base/printable.h"
#include "model/base/text.h"

namespace npusim::conformance {
namespace {

struct RegionNeed {
  int index = 0;
  std::uint64_t bytes = 0;
};

struct CpuOperatorNeed {
  int count = 0;
  std::string refusal;  // why npusim cannot run one of them
};

// Vela declares fast scratch even where no command uses it.
std::vector<RegionNeed> needed_regions(const driver::Model& model) {
  std::array<std::uint64_t, kRegionCount> bytes = model.region_bytes;
  bytes[driver::kConstantsRegion] = model.constant_bytes();
  if (driver::addressed_region_bytes(model)[driver::kFastScratchRegion] == 0) {
    bytes[driver::kFastScratchRegion] = 0;
  }
  std::vector<RegionNeed> regions;
  for (int index = 0; index < kRegionCount; ++index) {
    if (bytes[index] > 0) regions.push_back({index, bytes[index]});
  }
  return regions;
}

std::map<std::string, CpuOperatorNeed> needed_cpu_operators(const driver::Model& model) {
  std::map<std::string, CpuOperatorNeed> needs;
  const auto host = make_host_executor();
  for (const driver::Step& step : model.steps) {
    if (step.unit != driver::Step::Unit::Cpu) continue;
    CpuOperatorNeed& need = needs[model.graph.operators[step.index].name];
    ++need.count;
    try {
      host->prepare(model.graph, step.index);
    } catch (const Error& error) {
      need.refusal = error.what();
    }
  }
  return needs;
}

std::uint64_t stream_bytes(const driver::Model& model) {
  std::uint64_t bytes = 0;
  for (const driver::NpuStream& stream : model.streams) bytes += 4 * stream.words.size();
  return bytes;
}

std::uint64_t flash_bytes(const driver::Model& model) {
  if (model.format == driver::ModelFormat::VelaRaw)
    return model.constant_bytes() + stream_bytes(model);
  std::uint64_t bytes = model.storage->size();
  for (const auto& more : model.more_storage) bytes += more->size();
  return bytes;
}

// What only some kinds of file say.
std::string program_text(const driver::Model& model) {
  std::string text;
  if (!model.method.empty()) text += fmt::format("method: {}", printable(model.method));
  if (model.methods.size() > 1) {
    text += printable(fmt::format(" (of {})", fmt::join(model.methods, ", ")));
  }
  if (!text.empty()) text += '\n';
  if (model.memory_mode) {
    text += fmt::format("compiled for: {}{}{}\n", to_string(*model.memory_mode),
                        model.system_config.empty() ? "" : ", ", printable(model.system_config));
  }
  if (!model.test_vectors.empty()) text += fmt::format("test vectors: {}\n", model.test_vectors.size());
  return text;
}

void add_program_fields(Json& info, const driver::Model& model) {
  info["method"] = model.method.empty() ? Json() : Json(model.method);
  info["methods"] = model.methods;
  info["memory_mode"] = model.memory_mode ? Json(to_string(*model.memory_mode)) : Json();
  info["system_config"] = model.system_config.empty() ? Json() : Json(model.system_config);
  info["planned_bytes"] = model.planned_bytes;
  info["test_vectors"] = model.test_vectors.size();
}

std::string tensor_list_text(const driver::Model& model, std::string_view title,
                             const std::vector<int>& indices) {
  if (indices.empty()) return {};
  std::vector<std::vector<std::string>> rows;
  for (const int index : indices) {
    const driver::ModelTensor& tensor = model.tensors[index];
    const auto& quantization = tensor.quantization;
    std::string meaning = tensor.type_is_known ? "" : "the file gives no type";
    if (quantization.scales.size() > 1)
      meaning = fmt::format("quantized along axis {}", quantization.axis);
    if (quantization.scales.size() == 1) {
      meaning =
          fmt::format("scale {}, zero point {}", quantization.scale(), quantization.zero_point());
    }
    rows.push_back({std::to_string(rows.size()), tensor.name,
                    type_and_shape(tensor.type, tensor.shape), meaning,
                    tensor.placement ? fmt::format("region {} + {}", tensor.placement->region,
                                                   tensor.placement->offset)
                                     : ""});
  }
  return fmt::format("{}:\n{}", title, text_table("><<<<", rows));
}

Json tensor_list_json(const driver::Model& model, const std::vector<int>& indices) {
  Json list = Json::array();
  for (const int index : indices) {
    const driver::ModelTensor& tensor = model.tensors[index];
    const bool per_tensor = tensor.quantization.scales.size() == 1;
    Json& entry = list.emplace_back();
    entry["name"] = tensor.name;
    entry["dtype"] = to_string(tensor.type);
    entry["shape"] = tensor.shape;
    entry["scale"] = per_tensor ? Json(tensor.quantization.scale()) : Json();
    entry["zero_point"] = per_tensor ? Json(tensor.quantization.zero_point()) : Json();
    entry["region"] = tensor.placement ? Json(tensor.placement->region) : Json();
    entry["offset"] = tensor.placement ? Json(tensor.placement->offset) : Json();
  }
  return list;
}

}  // namespace

std::string model_info_text(const driver::Model& model) {
  std::string text = fmt::format("{} ({})\n", model.source, to_string(model.format));
  text += model.streams.empty()
              ? "NPU: none\n"
              : fmt::format("NPU: {}, {} of {} bytes\n", model.config.name(),
                            counted(model.streams.size(), "command stream"), stream_bytes(model));
  text += program_text(model);
  text += fmt::format("flash: {} bytes ({})\n", flash_bytes(model), byte_size(flash_bytes(model)));
  text += fmt::format("arena: {} bytes ({}), plus the runtime's own\n", model.arena_bytes(),
                      byte_size(model.arena_bytes()));
  std::vector<std::vector<std::string>> rows;
  for (const RegionNeed& region : needed_regions(model)) {
    rows.push_back({std::to_string(region.index), driver::region_name(region.index),
                    fmt::format("{} bytes", region.bytes)});
  }
  if (model.planned_bytes > 0) {
    rows.push_back({"", "the program's own tensors", fmt::format("{} bytes", model.planned_bytes)});
  }
  if (!rows.empty()) text += "regions:\n" + text_table("><>", rows);
  text += tensor_list_text(model, "inputs", model.inputs);
  text += tensor_list_text(model, "outputs", model.outputs);
  text += tensor_list_text(model, "variables", model.variables);
  rows.clear();
  for (const auto& [name, need] : needed_cpu_operators(model)) {
    rows.push_back({name, std::to_string(need.count), need.refusal});
  }
  if (rows.empty()) return text + "CPU operators: none\n";
  return text + "CPU operators, which the firmware must register too:\n" + text_table("<><", rows);
}

std::string model_info_json(const driver::Model& model) {
  Json info = new_report("info");
  info["model"] = model.source;
  info["format"] = to_string(model.format);
  info["npu"] = model.streams.empty() ? Json() : Json(model.config.name());
  info["flash_bytes"] = flash_bytes(model);
  info["arena_bytes"] = model.arena_bytes();
  add_program_fields(info, model);
  info["streams"] = Json::array();
  for (const driver::NpuStream& stream : model.streams)
    info["streams"].emplace_back()["bytes"] = 4 * stream.words.size();
  info["regions"] = Json::array();
  for (const RegionNeed& region : needed_regions(model)) {
    info["regions"].push_back({{"index", region.index},
                               {"name", driver::region_name(region.index)},
                               {"bytes", region.bytes}});
  }
  info["inputs"] = tensor_list_json(model, model.inputs);
  info["outputs"] = tensor_list_json(model, model.outputs);
  info["variables"] = tensor_list_json(model, model.variables);
  info["cpu_operators"] = Json::array();
  for (const auto& [name, need] : needed_cpu_operators(model)) {
    info["cpu_operators"].push_back(
        {{"name", name}, {"count", need.count}, {"supported", need.refusal.empty()}});
  }
  return json_file_text(info);
}

}  // namespace npusim::conformance
