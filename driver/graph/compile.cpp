#include <npusim/driver/compiler.h>

#include "driver/graph/choices.h"
#include "driver/graph/emit.h"

namespace npusim::driver::graph {

Compilation compile(const Graph& graph, const CompileOptions& options, const TuningLog& log) {
  Plan plan = make_plan(graph, options);
  const std::vector<SiteChoice> choices = choose_schedules(plan, log);
  Compilation result = {emit_model(plan, choices)};
  const Arena arena = allocate_arena(plan, choices);
  for (int index = 0; index < std::ssize(plan.sites); ++index) {
    const Site& site = plan.sites[index];
    const Schedule schedule = resolved_schedule(plan, arena, index, choices[index].schedule);
    result.operations.push_back({site.node, site.workload, schedule, arena.bricks[site.buffer],
                                 find_record(plan, index, log) != nullptr});
  }
  result.graph = std::move(plan.graph);
  return result;
}

}  // namespace npusim::driver::graph
