#include <fmt/format.h>
#include <npusim/model/error.h>

#include <cstdlib>
#include <exception>

#include "conformance/check/cases.h"
#include "conformance/tensors/tensor_fit.h"
#include "tools/cli/exit_code.h"
#include "tools/measure/experiments/experiments.h"

namespace npusim::experiments {

Subject::Subject(const std::string& file)
    : path(file), model(std::make_shared<driver::Model>(driver::load_model(file))) {
  conformance::Notes notes;
  const std::string folder = std::filesystem::path(file).parent_path();
  for (const std::string& input : conformance::numbered_files(folder, "input")) {
    inputs.push_back(
        conformance::load_input(input, model->tensors.at(model->inputs.at(inputs.size())), notes));
  }
}

namespace {

constexpr const char* kUsage = R"(usage: npusim_experiments EXPERIMENT PATH...
The paths are cases, or folders of them, as 'npusim check' takes.
  waits     remove the streams' waits, all at once and one by one, and ask the sanitizer
  dma-waits remove all their DMA waits at once, which takes much less time
  replays   record each case in both modes, and replay each trace in both
  overhead  time --sanitize and --record against a plain run)";

class ScratchFolder {
 public:
  ScratchFolder() : path_(std::filesystem::temp_directory_path() / "npusim-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw Error("cannot make the folder " + path_);
  }
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

bool run_experiment(std::span<const std::string> arguments) {
  if (arguments.size() < 2) throw Error(kUsage);
  std::vector<std::string> files;
  for (const conformance::CheckItem& item : conformance::find_cases(arguments.subspan(1))) {
    if (item.view_case.empty()) files.push_back(item.path);
  }
  if (arguments[0] == "waits") return remove_waits(files, true);
  if (arguments[0] == "dma-waits") return remove_waits(files, false);
  const ScratchFolder scratch;
  if (arguments[0] == "replays") return record_and_replay(files, scratch.path());
  if (arguments[0] == "overhead") return measure_overhead(files, scratch.path());
  throw Error(kUsage);
}

}  // namespace
}  // namespace npusim::experiments

int main(int argc, char** argv) {
  try {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    return npusim::experiments::run_experiment(arguments) ? npusim::cli::kExitMatched
                                                          : npusim::cli::kExitMismatch;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return npusim::cli::kExitRefused;
  }
}
