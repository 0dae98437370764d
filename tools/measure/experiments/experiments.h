// Experiments on the sanitizer and the recorder, over any folders of cases.
#pragma once

#include <npusim/driver/model.h>

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace npusim::experiments {

struct Subject {
  explicit Subject(const std::string& file);

  std::string path;
  std::shared_ptr<driver::Model> model;
  std::vector<Array> inputs;
};

// Each prints its results, and returns whether they are as they should be.
bool remove_waits(std::span<const std::string> files, bool one_by_one);
bool record_and_replay(std::span<const std::string> files, const std::filesystem::path& scratch);
bool measure_overhead(std::span<const std::string> files, const std::filesystem::path& scratch);

}  // namespace npusim::experiments
