// A graph as hardware operations on buffers that have no address and no layout yet.
#pragma once

#include <npusim/driver/compiler.h>

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace npusim::driver::graph {

// Operations name a buffer by putting its index where the region's belongs. Buffer 0 stands for
// the constants.
struct PlanBuffer {
  std::uint64_t bytes = 0;  // as NHWC
  DataType type = DataType::Int8;
  Shape3 shape;  // of its tensor, with all outer dimensions in the height
  int first_step = 0;
  int last_step = -1;
  bool seen_by_host = false;
  int brick_site = -1;  // the site that decides whether it is NHCWB16, if it can be
};

struct PlanStep {
  std::variant<Task, DmaOperation> work;
  int site = -1;  // of a task
};

// The tasks of one node that do the same work, and so share a schedule.
struct Site {
  std::string node;
  std::string workload;
  std::string name;  // in a tuning log
  int first_step = 0;
  int buffer = 0;  // that it writes
};

struct SiteChoice {
  Schedule schedule;
  bool bricks = false;

  bool operator==(const SiteChoice&) const = default;
};

struct PlanTensor {
  ModelTensor description;
  int buffer = 0;
};

struct Plan {
  NpuConfig npu;
  MemoryMode memory_mode = MemoryMode::SharedSram;
  std::string target;
  std::uint64_t weight_buffer_bytes = 0;  // limits
  std::uint64_t fast_scratch_bytes = 0;
  bool keep_formats = false;

  Graph graph;  // after the rewrites
  std::vector<std::uint8_t> constants;
  std::vector<PlanBuffer> buffers;
  std::vector<PlanStep> steps;
  std::vector<Site> sites;
  std::vector<PlanTensor> inputs;
  std::vector<PlanTensor> outputs;

  const Task& task(int site) const { return std::get<Task>(steps[sites[site].first_step].work); }
  bool decides_bricks(int site) const { return buffers[sites[site].buffer].brick_site == site; }
};

// Rewrites and lowers the graph. Throws Error.
Plan make_plan(const Graph& graph, const CompileOptions& options);

// Calls visit(FeatureMap&) for each map in memory, the OFM last.
template <typename Operation, typename Visit>
void for_each_map(Operation& op, Visit&& visit) {
  if (op.reads_ifm()) visit(op.ifm);
  if (op.reads_ifm2()) visit(op.ifm2);
  visit(op.ofm);
}

}  // namespace npusim::driver::graph
