#pragma once

#include <optional>
#include <vector>

#include "model/datapath/datapath.h"
#include "model/device/worker_pool.h"

namespace npusim {

// Runs whole operations for fast mode, in stripes that fit the host's cache.
class KernelRunner {
 public:
  KernelRunner(const WeightSource& weights, int threads);

  std::optional<UndefinedResult> run(const Kernel& kernel);

  // An operation with many weights and few pixels gains nothing from being split, since fetching
  // and checking its weights takes as long as computing it. If this is one, and there is a thread
  // for it, it starts in the background so that the caller can fetch the next one's weights. Its
  // undefined results are not reported.
  bool try_in_background(const Kernel& kernel);
  // Wait for the background operation: if it and the command could see each other, or in any case.
  void wait_before(const Command& command);
  void wait();

 private:
  struct alignas(64) Worker {
    Block block;
    std::optional<UndefinedResult> undefined;

    void run(const Kernel& kernel, const Box& box);
    void run_in_stripes(const Kernel& kernel, const Box& share);
  };
  struct Background {
    Kernel kernel;
    ByteRange reads;
    ByteRange writes;
  };

  const WeightSource& weights_;
  std::vector<Worker> workers_;
  std::optional<Background> background_;
  WorkerPool::Task background_task_;
  WorkerPool pool_;  // last, so that its threads end first
};

}  // namespace npusim
