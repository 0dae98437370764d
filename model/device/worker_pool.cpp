#include "model/device/worker_pool.h"

#include <hwy/cache_control.h>

#include <utility>

namespace npusim {
namespace {

constexpr int kSpinsBeforeSleep = 20'000;

void wait_for_change(const std::atomic<std::uint32_t>& value, std::uint32_t old) {
  for (int spin = 0; spin < kSpinsBeforeSleep; ++spin) {
    if (value.load(std::memory_order_acquire) != old) return;
    hwy::Pause();
  }
  value.wait(old);
}

}  // namespace

WorkerPool::WorkerPool(int workers) : errors_(workers) {
  for (int worker = 1; worker < workers; ++worker) {
    threads_.emplace_back([this, worker] { serve(worker); });
  }
}

WorkerPool::~WorkerPool() {
  task_ = nullptr;
  ++started_;
  started_.notify_all();
}

void WorkerPool::run(const Task& task) {
  task_ = &task;
  busy_ = threads_.size();
  ++started_;
  started_.notify_all();
  run_share(0);
  while (const std::uint32_t busy = busy_) wait_for_change(busy_, busy);
  std::exception_ptr thrown;
  for (std::exception_ptr& error : errors_) {
    if (error) thrown = std::exchange(error, nullptr);
  }
  if (thrown) std::rethrow_exception(thrown);
}

void WorkerPool::serve(int worker) {
  for (std::uint32_t seen = 0;; ++seen) {
    wait_for_change(started_, seen);
    if (task_ == nullptr) return;
    run_share(worker);
    if (--busy_ == 0) busy_.notify_one();
  }
}

void WorkerPool::run_share(int worker) {
  try {
    (*task_)(worker);
  } catch (...) {
    errors_[worker] = std::current_exception();
  }
}

}  // namespace npusim
