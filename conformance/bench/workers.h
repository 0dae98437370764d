// Work in forked processes: a process runs one SystemC device at a time, and a crash in one task
// must not end the rest. Workers start as copies of the caller, and end when it does.
#pragma once

#include <cstddef>
#include <functional>
#include <string>

namespace npusim::conformance {

struct WorkerOptions {
  int jobs = 1;
  unsigned timeout_seconds = 0;  // of each task; 0 for none
  // Outcomes are taken in the tasks' order, and only a few wait for their turn. Otherwise they are
  // taken as they come.
  bool in_order = false;
};

struct WorkOutcome {
  std::string bytes;
  std::string failure;  // empty unless the worker threw, crashed or timed out
};

// Calls `work` for each task in a worker, and `take` in this process. `take` may throw to end all.
void run_in_workers(std::size_t tasks, const std::function<std::string(std::size_t task)>& work,
                    const std::function<void(std::size_t task, const WorkOutcome&)>& take,
                    const WorkerOptions& options);

// Those that this process may run on.
int usable_cores();
// For a forked process: it is killed when the thread that forked it ends.
void end_with_parent(int parent_id);

}  // namespace npusim::conformance
