#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <thread>
#include <vector>

namespace npusim {

// Threads that each run their share of a task. An operation takes microseconds, so they spin for a
// while between tasks before they sleep.
class WorkerPool {
 public:
  using Task = std::function<void(int worker)>;

  explicit WorkerPool(int workers);
  ~WorkerPool();

  int size() const { return static_cast<int>(errors_.size()); }
  // The caller is worker 0. Returns when all are done, and rethrows what one threw.
  void run(const Task& task);

 private:
  void serve(int worker);
  void run_share(int worker);

  const Task* task_ = nullptr;  // null asks the threads to end
  std::vector<std::exception_ptr> errors_;
  alignas(64) std::atomic<std::uint32_t> started_ = 0;
  alignas(64) std::atomic<std::uint32_t> busy_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace npusim
