#include "conformance/verify/stale_layers.h"

#include <fnmatch.h>

#include <filesystem>
#include <set>
#include <vector>

#include "model/base/file_ledger.h"

namespace npusim::conformance {

void remove_stale_layers(const std::string& dump_folder, const Verification& result) {
  namespace fs = std::filesystem;
  std::set<fs::path> written;
  for (const LayerOutcome& layer : result.layers) {
    written.insert(fs::path("reference") / layer.file);
    if (layer.status != LayerOutcome::Status::Unseen)
      written.insert(fs::path("device") / layer.file);
  }
  std::error_code ignored;
  for (const char* side : {"reference", "device"}) {
    const std::vector<fs::path> files(fs::directory_iterator(fs::path(dump_folder) / side, ignored),
                                      fs::directory_iterator());
    for (const fs::path& file : files) {
      const bool is_layer = fnmatch("[0-9][0-9][0-9]*_*.npy", file.filename().c_str(), 0) == 0;
      if (is_layer && !written.contains(side / file.filename()) && !is_input(file)) {
        fs::remove(file, ignored);
      }
    }
  }
}

}  // namespace npusim::conformance
