#include "conformance/report/model_info.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <map>
#include <set>

#include "conformance/report/report.h"
#include "conformance/sources/tflite/host_executor.h"
#include "conformance/sources/tflite/micro.h"
#include "conformance/tensors/tensor_fit.h"
#include "driver/formats/control_flow.h"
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
  std::string refusal;             // why npusim cannot run one of them
  std::set<std::string> warnings;  // about TFLite Micro
};

std::vector<RegionNeed> needed_regions(const driver::Model& model) {
  std::array<std::uint64_t, kRegionCount> bytes = model.region_bytes;
  bytes[driver::kConstantsRegion] = model.constant_bytes();
  bytes[driver::kFastScratchRegion] = fast_scratch_bytes(model);
  std::vector<RegionNeed> regions;
  for (int index = 0; index < kRegionCount; ++index) {
    if (bytes[index] > 0) regions.push_back({index, bytes[index]});
  }
  return regions;
}

std::map<std::string, CpuOperatorNeed> needed_cpu_operators(const driver::Model& model) {
  std::map<std::string, CpuOperatorNeed> needs;
  const auto host = make_host_executor();
  std::set<int> on_host;
  for (const driver::Step& step : model.steps) {
    if (step.unit == driver::Step::Unit::Cpu) on_host.insert(step.index);
  }
  const bool on_micro = model.format == driver::ModelFormat::Tflite;
  for (int index = 0; index < std::ssize(model.graph.operators); ++index) {
    const driver::tflite::Operator& op = model.graph.operators[index];
    // Control flow has become jumps and copies here, but the firmware needs its kernels.
    if (!on_host.contains(index) && !(on_micro && driver::is_control_operator(op.name))) continue;
    CpuOperatorNeed& need = needs[op.name];
    ++need.count;
    if (on_micro) need.warnings.insert(micro_warning(model.graph, op));
    need.warnings.erase("");
    try {
      if (on_host.contains(index)) host->prepare(model.graph, index);
    } catch (const Error& error) {
      need.refusal = error.what();
    }
  }
  return needs;
}

bool registers_npu_operator(const driver::Model& model) {
  return model.format == driver::ModelFormat::Tflite && !model.streams.empty();
}

// Everything that must be writable, by what it is for.
std::vector<std::pair<std::string, std::uint64_t>> ram_parts(const driver::Model& model) {
  std::vector<std::pair<std::string, std::uint64_t>> parts = {{"arena", model.arena_bytes()}};
  const bool on_micro = model.format == driver::ModelFormat::Tflite;
  if (on_micro) {
    const UnplannedMemory more = unplanned_memory(model);
    parts.insert(parts.end(),
                 {{"tensors that Vela did not place", more.tensors}, {"variables", more.state}});
  }
  for (const RegionNeed& region : needed_regions(model)) {
    // TFLite Micro points separate input and output regions at tensors that are counted above.
    if (region.index == driver::kFastScratchRegion ||
        (region.index > driver::kFastScratchRegion && !on_micro)) {
      parts.emplace_back(driver::region_name(region.index), region.bytes);
    }
  }
  std::erase_if(parts, [](const auto& part) { return part.second == 0; });
  return parts;
}

std::uint64_t ram_bytes(const driver::Model& model) {
  std::uint64_t total = 0;
  for (const auto& part : ram_parts(model)) total += part.second;
  return total;
}

// Empty if the arena is all.
std::string ram_text(const driver::Model& model) {
  const std::uint64_t total = ram_bytes(model);
  if (total == model.arena_bytes()) return {};
  std::vector<std::string> parts;
  for (const auto& [name, bytes] : ram_parts(model))
    parts.push_back(fmt::format("{} {}", name, bytes));
  return fmt::format("RAM in all: {} bytes ({}): {}\n", total, byte_size(total),
                     fmt::join(parts, ", "));
}

std::string operators_text(const driver::Model& model) {
  std::vector<std::vector<std::string>> rows;
  std::string warnings;
  for (const auto& [name, need] : needed_cpu_operators(model)) {
    rows.push_back({name, std::to_string(need.count), need.refusal});
    for (const std::string& warning : need.warnings)
      warnings += fmt::format("warning: {}: {}\n", name, warning);
  }
  if (model.graph.subgraph_index != 0) {
    warnings += "warning: TFLite Micro runs only a file's first signature, and this is another\n";
  }
  std::string text = registers_npu_operator(model)
                         ? "NPU operator, which the firmware must register: ethos-u\n"
                         : "";
  text += rows.empty()
              ? "CPU operators: none\n"
              : "CPU operators, which the firmware must register too:\n" + text_table("<><", rows);
  return text + warnings;
}

std::uint64_t stream_bytes(const driver::Model& model) {
  std::uint64_t bytes = 0;
  for (const driver::NpuStream& stream : model.streams) bytes += 4 * stream.words.size();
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
  if (!model.test_vectors.empty())
    text += fmt::format("test vectors: {}\n", model.test_vectors.size());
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

std::uint64_t flash_bytes(const driver::Model& model) {
  if (model.format == driver::ModelFormat::VelaRaw || model.format == driver::ModelFormat::Stream)
    return model.constant_bytes() + stream_bytes(model);
  std::uint64_t bytes = model.storage->size();
  for (const auto& more : model.more_storage) bytes += more->size();
  return bytes;
}

// Vela declares fast scratch even where no command uses it.
std::uint64_t fast_scratch_bytes(const driver::Model& model) {
  const bool used = driver::addressed_region_bytes(model)[driver::kFastScratchRegion] > 0;
  return used ? model.region_bytes[driver::kFastScratchRegion] : 0;
}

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
  text += ram_text(model);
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
  return text + operators_text(model);
}

std::string model_info_json(const driver::Model& model) {
  Json info = new_report("info");
  info["model"] = model.source;
  info["format"] = to_string(model.format);
  info["npu"] = model.streams.empty() ? Json() : Json(model.config.name());
  info["flash_bytes"] = flash_bytes(model);
  info["arena_bytes"] = model.arena_bytes();
  info["ram_bytes"] = ram_bytes(model);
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
  info["firmware_operators"] = Json::array();
  for (const auto& [name, need] : needed_cpu_operators(model)) {
    info["cpu_operators"].push_back(
        {{"name", name}, {"count", need.count}, {"supported", need.refusal.empty()}});
    if (!need.warnings.empty()) info["cpu_operators"].back()["warnings"] = need.warnings;
    info["firmware_operators"].push_back(name);
  }
  if (registers_npu_operator(model)) info["firmware_operators"].push_back("ethos-u");
  return json_file_text(info);
}

}  // namespace npusim::conformance
