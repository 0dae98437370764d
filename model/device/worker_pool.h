#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <thread>
#include <vector>

namespace npusim {

// Runs the shares of a task side by side. Each thread prefers its own share, and the caller takes
// those that nobody has begun, so a busy machine costs little more than one thread would.
class WorkerPool {
 public:
  using Task = std::function<void(int share)>;

  explicit WorkerPool(int shares);
  ~WorkerPool();

  int size() const { return static_cast<int>(shares_.size()); }
  // The task must live until join(), which returns when all shares are done and rethrows what one
  // threw.
  void start(const Task& task);
  void join();

 private:
  // Both fields count tasks.
  struct alignas(64) Share {
    std::atomic<std::uint32_t> claimed = 0;
    std::atomic<std::uint32_t> done = 0;
    std::exception_ptr error;
  };

  void serve(int share);
  void try_share(int share, std::uint32_t task_number);

  std::vector<Share> shares_;
  alignas(64) std::atomic<std::uint32_t> started_ = 0;
  std::atomic<bool> ending_ = false;
  const Task* task_ = nullptr;
  std::vector<std::jthread> threads_;
};

}  // namespace npusim
