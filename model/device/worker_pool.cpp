#include "model/device/worker_pool.h"

#include <hwy/cache_control.h>

#include <utility>

namespace npusim {
namespace {

constexpr int kSpinsPerYield = 256;
constexpr int kSpinsBeforeSleep = 64 * kSpinsPerYield;

// An operation takes microseconds, less than waking a thread does, so this spins for a while.
void wait_for_change(const std::atomic<std::uint32_t>& value, std::uint32_t old) {
  for (int spin = 1; spin < kSpinsBeforeSleep; ++spin) {
    if (value.load(std::memory_order_acquire) != old) return;
    spin % kSpinsPerYield == 0 ? std::this_thread::yield() : hwy::Pause();
  }
  value.wait(old);
}

}  // namespace

WorkerPool::WorkerPool(int shares) : shares_(shares) {
  for (int share = 1; share < shares; ++share) {
    threads_.emplace_back([this, share] { serve(share); });
  }
}

WorkerPool::~WorkerPool() {
  ending_ = true;
  ++started_;
  started_.notify_all();
}

void WorkerPool::start(const Task& task) {
  task_ = &task;
  ++started_;
  started_.notify_all();
}

void WorkerPool::join() {
  const std::uint32_t number = started_;
  for (int share = 0; share < size(); ++share) try_share(share, number);
  std::exception_ptr thrown;
  for (Share& share : shares_) {
    wait_for_change(share.done, number - 1);
    if (share.error) thrown = std::exchange(share.error, nullptr);
  }
  if (thrown) std::rethrow_exception(thrown);
}

void WorkerPool::serve(int share) {
  for (std::uint32_t seen = 0;;) {
    wait_for_change(started_, seen);
    seen = started_;
    if (ending_) return;
    try_share(share, seen);
  }
}

void WorkerPool::try_share(int share, std::uint32_t task_number) {
  Share& state = shares_[share];
  std::uint32_t previous = task_number - 1;
  if (state.claimed != previous || !state.claimed.compare_exchange_strong(previous, task_number))
    return;
  try {
    (*task_)(share);
  } catch (...) {
    state.error = std::current_exception();
  }
  state.done = task_number;
  state.done.notify_one();
}

}  // namespace npusim
