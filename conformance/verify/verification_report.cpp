// A Verification as text and as JSON.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "conformance/tensors/mismatch_json.h"
#include "conformance/verify/layers.h"
#include "model/base/printable.h"

namespace npusim::conformance {
namespace {

constexpr int kVerifyReportVersion = 1;

std::string layer_title(const LayerMismatch& layer) {
  std::string title = layer.operators.empty()       ? "the output"
                      : layer.operators.size() == 1 ? "operator"
                                                    : "operators";
  for (std::size_t i = 0; i < layer.operators.size(); ++i) {
    title += fmt::format("{} {} ({})", i > 0 ? " +" : "", layer.operators[i], layer.kinds[i]);
  }
  title += fmt::format(", tensor '{}'", printable(layer.name));
  if (layer.nodes.empty()) return title;
  return fmt::format("{}\n  from PyTorch's {}", title,
                     printable(fmt::format("{}", fmt::join(layer.nodes, ", "))));
}

std::string writer_phrase(const Writer& writer, int streams) {
  if (writer.kind.empty()) return "no operation";
  if (!writer.offset) return "an operator left to the CPU";
  return fmt::format("the {} at stream offset {:#x}{}", writer.kind, *writer.offset,
                     streams > 1 ? fmt::format(" of stream {}", writer.stream) : "");
}

std::string layer_paragraph(const LayerMismatch& layer, const std::string& values,
                            const Verification& result) {
  std::string text =
      fmt::format("{}\n  first wrong value written by {}\n  {}\n", layer_title(layer),
                  writer_phrase(layer.writer, result.streams), values);
  if (!layer.known_difference.empty()) {
    text += fmt::format("  known difference between Vela and {}: {}\n", result.language,
                        layer.known_difference);
  }
  return text;
}

std::string match_summary(const Verification& result) {
  const auto unseen =
      std::ranges::count(result.layers, LayerOutcome::Status::Unseen, &LayerOutcome::status);
  std::string text = fmt::format("no mismatch: {} of {} layers were compared directly",
                                 std::ssize(result.layers) - unseen, result.layers.size());
  return text + (unseen > 0 ? ", the rest through the layers they are fused with\n" : "\n");
}

std::string mismatch_summary(const Verification& result) {
  const LayerMismatch& first = result.mismatches[0];
  std::string text = "first mismatch: " + layer_paragraph(first, first.mismatch.message(), result);
  for (const LayerMismatch& later : std::span(result.mismatches).subspan(1)) {
    text += "also wrong, given the device's values before it: " +
            layer_paragraph(later, later.mismatch.summary(), result);
  }
  text += result.stopped_early
              ? "later layers were not examined; a dump examines them all\n"
              : "every other layer is right, given the device's values before it\n";
  return text + (result.differing_outputs == 0
                     ? "the difference does not reach the outputs with these inputs\n"
                     : fmt::format("outputs that differ: {} of {}\n", result.differing_outputs,
                                   result.outputs));
}

Json mismatch_json(const LayerMismatch& layer) {
  const Mismatch& mismatch = layer.mismatch;
  const auto text_or_null = [](const std::string& text) {
    return text.empty() ? Json() : Json(text);
  };
  const bool on_npu = layer.writer.offset.has_value();
  Json json;
  json["operators"] = layer.operators;
  json["kinds"] = layer.kinds;
  json["name"] = layer.name;
  json["nodes"] = layer.nodes;
  json["coordinate"] = mismatch.coordinate;
  json["expected"] = value_json(mismatch, mismatch.expected);
  json["actual"] = value_json(mismatch, mismatch.actual);
  json["count"] = mismatch.count;
  json["total"] = mismatch.total;
  json["largest_difference"] = value_json(mismatch, mismatch.largest_difference);
  json["operation"] = text_or_null(layer.writer.kind);
  json["stream"] = on_npu ? Json(layer.writer.stream) : Json();
  json["offset"] = on_npu ? Json(*layer.writer.offset) : Json();
  json["known_difference"] = text_or_null(layer.known_difference);
  return json;
}

}  // namespace

std::string Verification::summary() const {
  std::string text = passed() ? match_summary(*this) : mismatch_summary(*this);
  for (const std::string& note : notes) text += fmt::format("note: {}\n", note);
  return text;
}

std::string Verification::report_json() const {
  constexpr const char* kStatusNames[] = {"equal", "differs", "unseen"};
  Json json;
  json["format_version"] = kVerifyReportVersion;
  json["command"] = "verify";
  json["npu"] = npu;
  json["first_mismatch"] = passed() ? Json() : mismatch_json(mismatches[0]);
  json["mismatches"] = Json::array();
  for (const LayerMismatch& layer : mismatches) json["mismatches"].push_back(mismatch_json(layer));
  json["stopped_early"] = stopped_early;
  json["differing_outputs"] = differing_outputs;
  json["layers"] = Json::array();
  for (const LayerOutcome& layer : layers) {
    Json& entry = json["layers"].emplace_back();
    entry["operator"] = layer.operator_index;
    entry["kind"] = layer.kind;
    entry["name"] = layer.name;
    if (!layer.node.empty()) entry["node"] = layer.node;
    entry["status"] = kStatusNames[static_cast<int>(layer.status)];
    entry["partial"] = layer.partial;
    entry["file"] = layer.file;
  }
  json["notes"] = notes;
  return json_file_text(json);
}

}  // namespace npusim::conformance
