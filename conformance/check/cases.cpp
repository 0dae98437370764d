#include "conformance/check/cases.h"

#include <fmt/format.h>
#include <npusim/driver/files.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <set>

#include "driver/formats/file_kind.h"
#include "driver/formats/formats.h"
#include "model/base/errors.h"
#include "model/base/files.h"
#include "model/base/json.h"

namespace npusim::conformance {
namespace {

namespace fs = std::filesystem;

driver::FileKind kind_of_file(const fs::path& path) {
  std::array<std::uint8_t, 8> start = {};
  const OpenFile file(std::fopen(path.c_str(), "rb"));
  return driver::file_kind({start.data(), file ? std::fread(start.data(), 1, 8, file.get()) : 0});
}

// A damaged model counts, so that it fails and is not passed over. A source model does not.
bool is_compiled_model(const fs::path& path) {
  static const std::set<std::string> source_extensions = {".c", ".cc", ".cpp", ".h", ".hpp"};
  const std::string extension = path.extension();
  const driver::FileKind kind = kind_of_file(path);
  if (kind == driver::FileKind::Npy || extension == ".bin" || extension == ".trace") {
    return kind == driver::FileKind::Tflite || kind == driver::FileKind::ExecuTorch;
  }
  if (kind == driver::FileKind::Unknown && !source_extensions.contains(extension)) {
    return extension == ".tflite" || extension == ".npz" || extension == ".pte" || extension == ".bpte";
  }
  try {
    driver::read_any_model(driver::read_file(path), path);
  } catch (const driver::OtherKindOfFile&) {
    return false;
  } catch (const Error&) {
    return true;
  }
  return true;
}

bool is_case_folder(const fs::path& folder) {
  return !numbered_files(folder, "expected").empty() || !numbered_files(folder, "input").empty();
}

// "views.jsonl:12:flatten", or without the case's own id if it has none.
std::string view_case_id(const std::string& path, int number, const std::string& line) {
  Json json;
  try {
    json = parse_json(line);
  } catch (const Error&) {
    json = nullptr;  // the case fails with this error when it runs
  }
  const auto id = json.find("id");
  const bool named = id != json.end() && id->is_primitive();
  if (!named) return fmt::format("{}:{}", path, number);
  return fmt::format("{}:{}:{}", path, number,
                     id->is_string() ? id->get<std::string>() : id->dump());
}

class CaseFinder {
 public:
  // Returns whether the path holds any case, even one found before.
  bool add(const fs::path& path) {
    const std::size_t before = sightings_;
    if (!fs::exists(path)) throw Error(fmt::format("{}: no such file or folder", path.string()));
    walked_.clear();
    if (fs::is_directory(path)) {
      walk(path);
    } else {
      add_file(path, is_case_folder(path.parent_path()));
    }
    return sightings_ > before;
  }

  std::vector<CheckItem> take() { return std::move(items_); }

 private:
  void walk(const fs::path& folder) {
    if (!walked_.insert(fs::canonical(folder)).second) return;
    std::vector<fs::path> entries(fs::directory_iterator(folder), {});
    std::ranges::sort(entries);
    const bool in_case = is_case_folder(folder);
    for (const fs::path& entry : entries) {
      if (entry.filename().string().starts_with('.')) continue;
      std::error_code ignored;
      if (fs::is_directory(entry, ignored)) {
        walk(entry);
      } else if (!fs::is_other(entry, ignored)) {
        add_file(entry, in_case);
      }
    }
  }

  void add_file(const fs::path& path, bool in_case) {
    if (path.extension() == ".jsonl") {
      add_view_cases(path.lexically_normal());
    } else if (in_case && is_compiled_model(path)) {
      add_item({.id = path.lexically_normal(),
                .path = path,
                .inputs = numbered_files(path.parent_path(), "input"),
                .expected = numbered_files(path.parent_path(), "expected")});
    }
  }

  void add_view_cases(const std::string& path) {
    const std::string text = driver::read_text_file(path);
    int number = 1;
    for (std::size_t begin = 0; begin < text.size(); ++number) {
      const std::size_t end = std::min(text.find('\n', begin), text.size());
      std::string line = text.substr(begin, end - begin);
      if (line.find_first_not_of(" \t\r") != std::string::npos) {
        add_item({view_case_id(path, number, line), path, std::move(line)});
      }
      begin = end + 1;
    }
  }

  void add_item(CheckItem item) {
    ++sightings_;
    if (ids_.insert(item.id).second) items_.push_back(std::move(item));
  }

  std::vector<CheckItem> items_;
  std::set<std::string> ids_;
  std::set<fs::path> walked_;  // symbolic links can form loops
  std::size_t sightings_ = 0;
};

int shard_number(std::string_view text) {
  int value = 0;
  const char* end = text.data() + text.size();
  return std::from_chars(text.data(), end, value).ptr == end ? value : 0;
}

}  // namespace

std::vector<CheckItem> find_cases(std::span<const std::string> paths) {
  CaseFinder finder;
  for (const std::string& path : paths) {
    try {
      if (finder.add(path)) continue;
    } catch (const fs::filesystem_error& error) {
      throw Error(
          fmt::format("{}: cannot read it: {}", error.path1().string(), error.code().message()));
    }
    throw Error(
        fmt::format("{}: no case found. A case is a folder with input0.npy, expected0.npy and a "
                    "compiled model, "
                    "or a line of a .jsonl file",
                    path));
  }
  return finder.take();
}

std::vector<CheckItem> items_to_check(const CheckOptions& options) {
  if (options.paths.empty()) throw Error("there is no path to look for cases in");
  std::vector<CheckItem> items = find_cases(options.paths);
  const std::string& shard = options.shard;
  const std::size_t slash = shard.find('/');
  const int index = shard_number(shard.substr(0, slash));
  const int count = slash == std::string::npos ? 0 : shard_number(shard.substr(slash + 1));
  if (index < 1 || index > count) {
    throw Error(fmt::format("{} takes I/N with I from 1 to N, not '{}'", option("shard"), shard));
  }
  std::vector<CheckItem> selected;
  for (std::size_t i = index - 1; i < items.size(); i += count)
    selected.push_back(std::move(items[i]));
  return selected;
}

std::vector<std::string> numbered_files(const std::string& folder, const std::string& stem) {
  std::vector<std::string> files;
  for (;;) {
    fs::path path = fs::path(folder) / fmt::format("{}{}.npy", stem, files.size());
    std::error_code ignored;
    if (!fs::exists(path, ignored) && !fs::exists(path.replace_extension(".bin"), ignored)) {
      return files;
    }
    files.push_back(path);
  }
}

}  // namespace npusim::conformance
