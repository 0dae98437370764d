// A plan with its choices made, as a command stream.
#pragma once

#include <span>

#include "driver/graph/arena.h"

namespace npusim::driver::graph {

struct StepRange {
  int begin = 0;
  int end = 0;
};

// A model without tensors that runs some of the steps. Throws Error.
Model emit_steps(const Plan& plan, std::span<const SiteChoice> choices, const Arena& arena,
                 StepRange range);
// All steps, with the graph's inputs and outputs.
Model emit_model(const Plan& plan, std::span<const SiteChoice> choices);

// The task on the buffers' addresses and layouts.
Task placed_task(const Plan& plan, const Arena& arena, Task task);
// The schedule with the block and weight order that the site's first command gets.
Schedule resolved_schedule(const Plan& plan, const Arena& arena, int site, Schedule schedule);

}  // namespace npusim::driver::graph
