#pragma once

#include <optional>
#include <vector>

#include "model/datapath/datapath.h"
#include "model/device/worker_pool.h"

namespace npusim {

// Runs a whole operation for fast mode, in stripes that fit the host's cache.
class KernelRunner {
 public:
  explicit KernelRunner(int threads) : pool_(threads), workers_(threads) {}

  std::optional<UndefinedResult> run(const Kernel& kernel);

 private:
  struct alignas(64) Worker {
    Block block;
    std::optional<UndefinedResult> undefined;

    void run(const Kernel& kernel, const Box& box);
    void run_in_stripes(const Kernel& kernel, const Box& share);
  };

  WorkerPool pool_;
  std::vector<Worker> workers_;
};

}  // namespace npusim
