#include "sim/systemc/wave_file.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <utility>

namespace npusim::sim {
namespace {

constexpr std::size_t kWaveChunkBytes = 1 << 16;

std::string vcd_path(const std::string& path) {
  if (path.ends_with(".fst")) {
    throw Error(fmt::format("{}: waves are written as VCD; convert them with vcd2fst", path));
  }
  return path;
}

}  // namespace

Waves::Waves(const std::string& path) : file_(std::make_unique<WaveFile>(path)) {}

Waves::~Waves() {
  try {
    close();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): only close() can report it
  }
}

void Waves::close() { file_->commit(); }

WaveFile::WaveFile(const std::string& path) : path_(vcd_path(path)), file_(path) {}

WaveFile::~WaveFile() {
  std::error_code ignored;
  if (!scratch_.empty()) std::filesystem::remove_all(scratch_, ignored);
}

sc_core::sc_trace_file* WaveFile::attach(std::function<void()> stop) {
  if (committed_ || !scratch_.empty()) {
    throw Error(fmt::format("{} can hold the waves of one device only", path_));
  }
  std::error_code ignored;
  std::string folder =
      (std::filesystem::temp_directory_path(ignored) / "npusim-waves-XXXXXX").string();
  if (mkdtemp(folder.data()) == nullptr) {
    throw Error(fmt::format("cannot make {} for the waves: {}", folder, std::strerror(errno)));
  }
  scratch_ = folder;
  stop_ = std::move(stop);
  // SystemC would announce the time unit on standard output.
  const int verbosity = sc_core::sc_report_handler::set_verbosity_level(sc_core::SC_NONE);
  trace_ = sc_core::sc_create_vcd_trace_file((scratch_ / "waves").c_str());
  trace_->set_time_unit(1, sc_core::SC_PS);
  sc_core::sc_report_handler::set_verbosity_level(verbosity);
  return trace_;
}

void WaveFile::detach() {
  if (trace_ != nullptr) sc_core::sc_close_vcd_trace_file(std::exchange(trace_, nullptr));
}

void WaveFile::commit() {
  if (std::exchange(committed_, true) || scratch_.empty()) return;
  if (trace_ != nullptr) stop_();
  std::ifstream written(scratch_ / "waves.vcd", std::ios::binary);
  std::string chunk(kWaveChunkBytes, '\0');
  char last = '\0';
  while (written.read(chunk.data(), kWaveChunkBytes).gcount() > 0) {
    const std::string_view text(chunk.data(), written.gcount());
    file_.write(text);
    last = text.back();
  }
  // SystemC does not tell of a failed write.
  if (last != '\n') {
    throw Error(fmt::format("cannot write {}: its draft in {} was cut short; is that disk full?",
                            path_, scratch_.parent_path().string()));
  }
  file_.commit();
}

}  // namespace npusim::sim
