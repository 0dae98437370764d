#include "conformance/check/cases.h"

#include <fmt/format.h>
#include <npusim/driver/files.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "conformance/check/file_roles.h"
#include "conformance/tensors/exclusions.h"
#include "model/base/errors.h"
#include "model/base/file_ledger.h"
#include "model/base/files.h"
#include "model/base/json.h"
#include "model/base/parse_number.h"
#include "model/base/text.h"
#include "model/base/user_text.h"

namespace npusim::conformance {
namespace {

namespace fs = std::filesystem;

constexpr const char* kExclusionFile = ".npusim-exclude";

// The folder that has a case's tensors. The models in the folders below it are its own too.
struct CaseFolder {
  std::vector<std::string> inputs;
  std::vector<std::string> expected;
  std::map<fs::path, std::string>
      misfits;  // tensors with a case's names, and why each has no place
  std::vector<fs::path> sources;
  bool has_model = false;

  bool exists() const { return !inputs.empty() || !expected.empty() || !misfits.empty(); }
};

CaseFolder case_among(const std::vector<fs::path>& entries) {
  CaseFolder found;
  std::multimap<std::size_t, fs::path> numbered;
  for (const fs::path& entry : entries) {
    if (const std::optional<TensorSlot> slot = slot_of_name(entry))
      numbered.emplace(slot->index, entry);
  }
  for (const auto& [index, file] : numbered) {
    const bool is_expected = slot_of_name(file)->expected;
    std::vector<std::string>& files = is_expected ? found.expected : found.inputs;
    const std::string_view word = is_expected ? "expected" : "input";
    if (index == files.size()) {
      files.push_back(file);
    } else if (index > files.size()) {
      found.misfits[file] =
          fmt::format("it follows a gap: there is no {}{}.npy", word, files.size());
    } else {
      // Of a .npy and a .bin, the .npy is compared.
      fs::path other = file;
      if (lower_cased(file.extension().string()) == ".npy")
        other = std::exchange(files[index], file);
      found.misfits[other] = fmt::format("{} stands for the same tensor; keep one of them",
                                         fs::path(files[index]).filename().string());
    }
  }
  return found;
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> entries;
  for (const auto& entry : fs::directory_iterator(folder.empty() ? "." : folder)) {
    entries.push_back(folder / entry.path().filename());
  }
  std::ranges::sort(entries);
  return entries;
}

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(std::move(line));
  return lines;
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
  explicit CaseFinder(const std::vector<std::string>& exclude) : exclusions_(exclude) {}

  void add(const fs::path& path) {
    if (!fs::exists(path)) throw Error(fmt::format("{}: no such file or folder", path.string()));
    const std::int64_t sightings = sightings_ + exclusions_.matched();
    const std::size_t first_item = list_.items.size();
    root_ = path;
    walked_.clear();
    const fs::path whole = path.has_filename() ? path : path.parent_path();
    const bool is_dot = whole.filename() == "." || whole.filename() == "..";
    if (!is_dot && exclusions_.matches(whole, whole.parent_path())) return;
    fs::is_directory(path) ? add_named_folder(path) : add_named_file(path);
    if (sightings_ + exclusions_.matched() > sightings) return;
    std::string message = fmt::format(
        "{}: no case found. A case is a folder with input0.npy, expected0.npy and a compiled "
        "model, a trace, or a line of a .jsonl file",
        path.string());
    for (std::size_t i = first_item; i < std::min(list_.items.size(), first_item + 10); ++i) {
      message += fmt::format("\n  {}: {}", list_.items[i].id, list_.items[i].problem);
    }
    throw Error(message);
  }

  CaseList take() {
    list_.excluded += exclusions_.matched();
    for (std::string& note : exclusions_.notes()) list_.notes.push_back(std::move(note));
    return std::move(list_);
  }

 private:
  // Vela writes into output/ of the folder that it is run in.
  static CaseFolder case_above(const fs::path& folder) {
    const fs::path real = fs::weakly_canonical(folder.empty() ? "." : folder);
    if (real.filename() != "output") return {};
    const fs::path parent = (folder / "..").lexically_normal();
    return case_among(entries_of(parent));
  }

  void add_named_folder(const fs::path& folder) {
    CaseFolder outer = case_above(folder);
    walk(folder, outer);
    if (outer.exists()) close(outer);
  }

  void add_named_file(const fs::path& path) {
    if (fs::is_other(path)) return add_view_cases(path);
    std::vector<fs::path> beside = entries_of(path.parent_path());
    std::erase_if(beside, [&](const fs::path& entry) {
      return slot_of_name(entry) && exclusions_.matches(entry, path.parent_path());
    });
    CaseFolder owner = case_among(beside);
    if (!owner.exists()) owner = case_above(path.parent_path());
    add_file(path, owner);
    if (owner.has_model) close(owner);
    for (const fs::path& source : owner.has_model ? std::vector<fs::path>() : owner.sources) {
      add_stray(source, "it is not compiled");
    }
  }

  bool is_excluded(const fs::path& entry) {
    if (exclusions_.matches(entry, root_)) return true;
    const bool listed = std::ranges::any_of(
        listed_, [&](auto& list) { return list.second.matches(entry, list.first); });
    list_.excluded += listed ? 1 : 0;
    return listed;
  }

  void read_exclusion_file(const fs::path& folder) {
    std::vector<std::string> globs;
    if (const fs::path file = folder / kExclusionFile; fs::is_regular_file(file)) {
      for (const std::string& line : lines_of(read_text(file, driver::kMaxFileBytes))) {
        const std::string_view glob = without_blanks(line);
        if (!glob.empty() && !glob.starts_with('#')) globs.emplace_back(glob);
      }
    }
    listed_.emplace_back(folder, Exclusions(globs));
  }

  void walk(const fs::path& folder, CaseFolder& outer) {
    if (!walked_.insert(fs::canonical(folder)).second) return;
    read_exclusion_file(folder);
    std::vector<fs::path> entries = entries_of(folder);
    bool model_is_excluded = false;
    std::erase_if(entries, [&](const fs::path& entry) {
      if (!is_excluded(entry)) return false;
      model_is_excluded = model_is_excluded || entry.filename() == "output" ||
                          role_of_file(entry) == FileRole::CompiledModel;
      return true;
    });
    CaseFolder own = case_among(entries);
    CaseFolder& owner = own.exists() || !outer.exists() ? own : outer;
    owner.has_model = owner.has_model || model_is_excluded;
    for (const fs::path& entry : entries) {
      std::error_code ignored;
      if (!fs::is_directory(entry, ignored)) {
        add_file(entry, owner);
      } else if (!entry.filename().string().starts_with('.')) {
        walk(entry, owner);
      } else if (entry.filename() != ".git") {
        list_.notes.push_back(fmt::format("{}: a hidden folder is not searched", id_of(entry)));
      }
    }
    if (&owner == &own) close(own);
    listed_.pop_back();
  }

  // Accounts for the files that depend on the case having a compiled model.
  void close(const CaseFolder& folder) {
    for (const auto& [file, why] : folder.misfits) add_stray(file, why);
    if (folder.has_model) {
      std::vector<std::string> sources;
      for (const fs::path& source : folder.sources) {
        if (lower_cased(source.extension().string()) == ".tflite") sources.push_back(id_of(source));
      }
      if (sources.size() < 2) return;
      list_.notes.push_back(fmt::format("not compiled, and so not run: {}", short_list(sources)));
      return;
    }
    for (const fs::path& source : folder.sources) {
      add_stray(source, "it is not compiled, and no compiled model lies beside it");
    }
    for (const auto* files : {&folder.inputs, &folder.expected}) {
      for (const std::string& file : *files) add_stray(file, "its case has no compiled model");
    }
  }

  void add_file(const fs::path& path, CaseFolder& owner) {
    const FileRole role = role_of_file(path);
    if (role != FileRole::Other && role != FileRole::Code) note_input(path);
    std::error_code ignored;
    if (role != FileRole::Other && fs::is_other(path, ignored)) {
      return add_stray(path, "it is no regular file");
    }
    switch (role) {
      case FileRole::CompiledModel:
        return add_model(path, owner);
      case FileRole::Source:
        if (lower_cased(path.extension().string()) == ".tflite" && is_named_as_compiled(path)) {
          return add_stray(path, "it has the name of a compiled model, but is not compiled");
        }
        return owner.sources.push_back(path);
      case FileRole::Tensor:
        if (slot_of_name(path)) return;
        return add_stray(path, "a case's tensors are named input0.npy, expected0.npy and so on");
      case FileRole::Trace:
        return add_item({.id = id_of(path), .path = path, .is_trace = true});
      case FileRole::ViewCases:
        return add_view_cases(path);
      case FileRole::DanglingLink:
        return add_stray(path, "it is a link to nothing");
      case FileRole::Code:
        if (!owner.exists()) return;
        if (is_named_as_compiled(path) && path.extension().string().starts_with(".c")) {
          return add_stray(path, "it has the name of a compiled model, but holds none");
        }
        return list_.notes.push_back(fmt::format("{}: it holds no compiled model", id_of(path)));
      case FileRole::Other:
        return;
    }
  }

  void add_model(const fs::path& path, CaseFolder& owner) {
    owner.has_model = true;
    const bool has_own_tensors = lower_cased(path.extension().string()) == ".bpte";
    if (!owner.exists() && !has_own_tensors) {
      return add_stray(path, "there is no input0.npy or expected0.npy for this model");
    }
    std::error_code ignored;
    for (const auto* files : {&owner.inputs, &owner.expected}) {
      for (const std::string& file : *files) {
        note_input(file);
        // Reading a pipe would wait for ever.
        if (fs::is_other(file, ignored)) return add_stray(path, file + " is no regular file");
      }
    }
    add_item({.id = id_of(path), .path = path, .inputs = owner.inputs, .expected = owner.expected});
  }

  void add_view_cases(const fs::path& path) {
    const std::string id = id_of(path);
    std::string text;
    try {
      text = read_text(path, driver::kMaxFileBytes);
    } catch (const Error& error) {
      return add_stray(path, error.what());
    }
    if (without_blanks(text).empty()) return add_stray(path, "it holds no view case");
    int number = 0;
    for (const std::string& line : lines_of(text)) {
      ++number;
      if (!without_blanks(line).empty()) add_item({view_case_id(id, number, line), id, line});
    }
  }

  static std::string id_of(const fs::path& path) { return path.lexically_normal(); }

  void add_stray(const fs::path& path, const std::string& why) {
    if (!ids_.insert(id_of(path)).second) return;
    list_.items.push_back({.id = id_of(path), .path = path, .problem = why});
  }

  void add_item(CheckItem item) {
    ++sightings_;
    if (ids_.insert(item.id).second) list_.items.push_back(std::move(item));
  }

  Exclusions exclusions_;
  std::vector<std::pair<fs::path, Exclusions>> listed_;  // in the folders that are being walked
  fs::path root_;
  CaseList list_;
  std::set<std::string> ids_;
  std::set<fs::path> walked_;   // symbolic links can form loops
  std::int64_t sightings_ = 0;  // of cases, even of those found before
};

CaseList walk_paths(std::span<const std::string> paths, const std::vector<std::string>& exclude) {
  CaseFinder finder(exclude);
  try {
    for (const std::string& path : paths) finder.add(path);
  } catch (const fs::filesystem_error& error) {
    throw Error(
        fmt::format("{}: cannot read it: {}", error.path1().string(), error.code().message()));
  }
  return finder.take();
}

int shard_number(std::string_view text) { return parse_as<int>(text).value_or(0); }

}  // namespace

CaseResult failed_result(const CheckItem& item, std::string message) {
  return {.id = item.id,
          .message = std::move(message),
          .is_view_case = !item.view_case.empty(),
          .is_trace = item.is_trace,
          .is_stray = !item.problem.empty()};
}

std::vector<CheckItem> find_cases(std::span<const std::string> paths) {
  std::vector<CheckItem> items = walk_paths(paths, {}).items;
  std::erase_if(items,
                [](const CheckItem& item) { return item.is_trace || !item.problem.empty(); });
  return items;
}

CaseList list_cases(const CheckOptions& options) {
  if (options.paths.empty()) throw Error("there is no path to look for cases in");
  CaseList list = walk_paths(options.paths, options.exclude);
  if (list.items.empty()) throw Error("no case found: everything is excluded");
  std::vector<CheckItem> items = std::exchange(list.items, {});
  const std::string& shard = options.shard;
  const std::size_t slash = shard.find('/');
  const int index = shard_number(shard.substr(0, slash));
  const int count = slash == std::string::npos ? 0 : shard_number(shard.substr(slash + 1));
  if (index < 1 || index > count) {
    throw Error(fmt::format("{} takes I/N with I from 1 to N, not '{}'", option("shard"), shard));
  }
  for (std::size_t i = index - 1; i < items.size(); i += count)
    list.items.push_back(std::move(items[i]));
  if (list.items.empty()) {
    list.notes.push_back(fmt::format("nothing was checked: shard {} of {} is empty", shard,
                                     counted(items.size(), "case")));
  }
  return list;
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
