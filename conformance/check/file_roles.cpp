#include "conformance/check/file_roles.h"

#include <fmt/format.h>
#include <npusim/driver/files.h>

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "driver/formats/file_kind.h"
#include "driver/formats/formats.h"
#include "model/base/file_ledger.h"
#include "model/base/files.h"
#include "model/base/user_text.h"
#include "traces/trace_file.h"

namespace npusim::conformance {
namespace {

bool is_among(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, text) != choices.end();
}

bool mentions_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

// In lower case, and without what packing or a backup added. A hidden file's name says nothing.
std::string telling_extension(const std::filesystem::path& path) {
  std::filesystem::path name = lower_cased(path.filename().string());
  if (name.string().starts_with('.')) return {};
  while (is_among(name.extension().string(),
                  {".gz", ".xz", ".zst", ".bz2", ".bak", ".old", ".orig", ".tmp", ".part"})) {
    name = name.stem();
  }
  return name.extension();
}

// "input.raw", "expected_1.txt", "input0"
bool is_named_as_tensor(const std::filesystem::path& path) {
  const std::string name = lower_cased(path.filename().string());
  const std::string word = name.substr(0, name.find('.'));
  return is_among(word.substr(0, word.find_last_not_of("0123456789_- ") + 1),
                  {"input", "expected"});
}

enum class Reading { Model, Damaged, OtherKind };

Reading try_as_model(const std::filesystem::path& path) {
  // Looking into a file does not yet make it an input.
  const FileLedger apart(FileLedger::Nesting::Apart);
  try {
    driver::read_any_model(driver::read_file(path), path);
    return Reading::Model;
  } catch (const driver::OtherKindOfFile&) {
    return Reading::OtherKind;
  } catch (const Error&) {
    return Reading::Damaged;
  }
}

FileRole role_by_content(const std::filesystem::path& path, driver::FileKind kind,
                         const std::string& extension) {
  if (kind == driver::FileKind::Npy) return FileRole::Tensor;
  if (kind == driver::FileKind::ExecuTorchData || kind == driver::FileKind::Tosa)
    return FileRole::Source;
  const Reading reading = try_as_model(path);
  if (reading != Reading::OtherKind) return FileRole::CompiledModel;
  if (kind != driver::FileKind::Zip) return FileRole::Source;
  if (is_among(extension, {".tflite", ".pte"})) return FileRole::CompiledModel;
  return extension == ".npz" ? FileRole::Tensor : FileRole::Other;
}

}  // namespace

FileRole role_of_file(const std::filesystem::path& path) {
  std::error_code ignored;
  const std::string extension = telling_extension(path);
  const bool hidden = path.filename().string().starts_with('.');
  if (!std::filesystem::exists(path, ignored)) {
    return hidden ? FileRole::Other : FileRole::DanglingLink;
  }
  const driver::Bytes bytes = read_start(path, traces::kTraceStartBytes);
  const std::string_view start = as_text(bytes);
  // Raw data may start with any bytes.
  if (slot_of_name(path)) return FileRole::Tensor;
  if (const driver::FileKind kind = driver::file_kind(bytes); kind != driver::FileKind::Unknown) {
    return role_by_content(path, kind, extension);
  }
  if (is_among(extension, {".tflite", ".npz", ".pte", ".bpte"})) return FileRole::CompiledModel;
  if (is_among(extension, {".tosa", ".ptd"})) return FileRole::Source;
  if (extension == ".trace" || traces::has_trace_start(start)) return FileRole::Trace;
  const std::string_view line = start.substr(0, start.find('\n'));
  if (extension == ".jsonl" ||
      (mentions_any(line, {"\"base\":"}) && mentions_any(line, {"\"ops\":"}))) {
    return FileRole::ViewCases;
  }
  if (is_among(extension, {".npy", ".bin", ".raw"})) {
    const bool is_image = extension == ".bin" && try_as_model(path) == Reading::Model;
    return is_image ? FileRole::CompiledModel : FileRole::Tensor;
  }
  const bool is_code =
      is_among(extension, {".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".inc"});
  if (!bytes.empty() && (is_code || mentions_any(start, {"char ", "int8_t"}))) {
    const Reading reading = try_as_model(path);
    if (reading == Reading::Model || (is_code && reading == Reading::Damaged)) {
      return FileRole::CompiledModel;
    }
  }
  if (is_code) return FileRole::Code;
  return is_named_as_tensor(path) ? FileRole::Tensor : FileRole::Other;
}

bool is_named_as_compiled(const std::filesystem::path& path) {
  const std::string name = lower_cased(path.filename().string());
  return mentions_any(name, {"_vela"}) ||
         std::ranges::any_of(NpuConfig::all(), [&](const NpuConfig& config) {
           const std::string npu = config.name();
           return name.starts_with(npu) || name.starts_with(npu.substr(npu.find('-') + 1));
         });
}

std::optional<TensorSlot> slot_of_name(const std::filesystem::path& path) {
  const std::string name = lower_cased(path.filename().string());
  if (!name.ends_with(".npy") && !name.ends_with(".bin")) return std::nullopt;
  const std::string_view stem = std::string_view(name).substr(0, name.size() - 4);
  for (const std::string_view word : {"input", "expected"}) {
    if (!stem.starts_with(word)) continue;
    const std::optional<std::uint64_t> index = parse_whole_number(stem.substr(word.size()));
    if (index && fmt::format("{}{}", word, *index) == stem) return {{word == "expected", *index}};
  }
  return std::nullopt;
}

}  // namespace npusim::conformance
