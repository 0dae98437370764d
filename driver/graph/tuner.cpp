// Tunes one site at a time, in a stream with its neighbours: they decide how much of its weight
// DMA is hidden, how far BLOCKDEP overlaps it, and whether its output's layout pays.
#include <fmt/format.h>
#include <npusim/driver/compiler.h>
#include <npusim/driver/session.h>
#include <npusim/model/profile.h>

#include <algorithm>

#include "driver/codegen/filter.h"
#include "driver/graph/choices.h"
#include "driver/graph/emit.h"
#include "driver/graph/schedule_search.h"

namespace npusim::driver::graph {
namespace {

struct TimedRun {
  std::uint64_t cycles = 0;
  std::vector<Array> outputs;
};

// Makes each region's tensors, without its weight buffer, an input and an output.
void expose_tensor_memory(Model& model, const Arena& arena) {
  for (int region = 0; region < kRegionCount; ++region) {
    const auto bytes = static_cast<std::int64_t>(arena.region_bytes.at(region));
    if (bytes == 0) continue;
    model.inputs.push_back(static_cast<int>(model.tensors.size()));
    model.tensors.push_back({.shape = {bytes}, .placement = Placement{region, 0}});
  }
  model.outputs = model.inputs;
}

class Tuner {
 public:
  Tuner(const Plan& plan, const TuneOptions& options, const TuningLog& log)
      : plan_(plan),
        options_(options),
        device_(options.make_device()),
        choices_(choose_schedules(plan, log)) {
    if (!device_) throw Error("the tuner was given no device");
    for (int site = 0; site < std::ssize(plan.sites); ++site) {
      report_.operations.push_back({plan.sites[site].node, plan.sites[site].workload});
      const TuningRecord* record = find_record(plan, site, log);
      if (record == nullptr || record->site != plan.sites[site].name) open_sites_.push_back(site);
    }
  }

  TuningReport run(TuningLog& log) {
    const std::vector<SiteChoice> first_choices = choices_;
    const TimedRun untuned = measure(emit_model(plan_, choose_schedules(plan_, {})));
    const std::uint64_t first_cycles = measure(emit_model(plan_, choices_)).cycles;
    // The second pass sees more neighbours, and they have been tuned.
    const int second_pass = options_.trials / 4;
    for (const int site : open_sites_) tune_site(site, options_.trials - second_pass, 1);
    for (const int site : open_sites_) tune_site(site, second_pass, 3);
    for (const int site : open_sites_) check_site(site);

    const TimedRun tuned = measure(emit_model(plan_, choices_));
    if (tuned.outputs != untuned.outputs) {
      throw Error("the tuned schedules change the graph's outputs, so none is kept");
    }
    if (tuned.cycles > first_cycles) choices_ = first_choices;
    report_.untuned_cycles = untuned.cycles;
    report_.tuned_cycles = std::min(tuned.cycles, first_cycles);
    for (const int site : open_sites_) {
      log.add({plan_.target, plan_.sites[site].workload, plan_.sites[site].name,
               choices_[site].schedule, choices_[site].bricks});
    }
    return std::move(report_);
  }

 private:
  // Runs on inputs that depend only on the seed and their sizes.
  TimedRun measure(const Model& model) {
    std::vector<Array> inputs;
    inputs.reserve(model.inputs.size());
    for (const int index : model.inputs) {
      std::mt19937_64 random(options_.seed + index);
      inputs.push_back(Array::zeros(model.tensors[index].type, model.tensors[index].shape));
      for (std::uint8_t& byte : inputs.back().bytes) byte = static_cast<std::uint8_t>(random());
    }
    std::vector<Array> outputs =
        Session(model, *device_, {.memory_mode = plan_.memory_mode}).run(inputs);
    if (device_->profile() == nullptr) throw Error("the tuner needs a timed device");
    return {device_->profile()->active_cycles, std::move(outputs)};
  }

  StepRange neighbourhood(int site, int radius) const {
    const int step = plan_.sites[site].first_step;
    // A layout also affects a second reader, such as a shortcut's.
    const int last_reader = plan_.buffers[plan_.sites[site].buffer].last_step;
    const int last = step + radius + (plan_.decides_bricks(site) && last_reader > step + radius);
    return {std::max(step - radius, 0), std::min<int>(last + 1, plan_.steps.size())};
  }

  void tune_site(int site, int budget, int radius) {
    TunedOperation& result = report_.operations[site];
    const int done_before = done_;
    if (!result.exhaustive) {
      SiteChoice& choice = choices_[site];
      SiteChoice best = choice;
      std::array<Arena, 2> arenas;  // without and with bricks
      for (const bool bricks : {false, true}) {
        choice.bricks = bricks;
        arenas.at(bricks) = allocate_arena(plan_, choices_);
      }
      const auto cycles_of = [&](const SiteChoice& candidate) {
        choice = candidate;
        return measure(emit_steps(plan_, choices_, arenas.at(choice.bricks),
                                  neighbourhood(site, radius)))
            .cycles;
      };
      const std::vector<SiteChoice> space = schedule_space(plan_, arenas.at(best.bricks), site);
      result.space = std::ssize(space);
      result.exhaustive = result.space <= options_.trials;
      best.schedule = resolved_schedule(plan_, arenas.at(best.bricks), site, best.schedule);
      std::uint64_t best_cycles = cycles_of(best);
      ScheduleSearch search(space, options_.seed + done_before);
      for (int trial = 0; trial < (result.exhaustive ? result.space : budget); ++trial) {
        const SiteChoice& candidate = *search.next(best);
        if (const std::uint64_t cycles = cycles_of(candidate); cycles < best_cycles) {
          best_cycles = cycles;
          best = candidate;
        }
        ++result.trials;
        advance_to(done_before + std::min(trial, budget));
      }
      choice = best;
      if (const std::optional<Filter>& filter = plan_.task(site).filter)
        FilterEncoder::forget(*filter);
    }
    advance_to(done_before + budget);
  }

  // The graph's outputs could hide a change, so each winner also runs alone on random memory.
  void check_site(int site) {
    const Arena arena = allocate_arena(plan_, choices_);
    const int step = plan_.sites[site].first_step;
    const auto memory_after = [&](const Schedule& schedule) {
      std::vector<SiteChoice> choices = choices_;
      choices[site].schedule = schedule;
      Model model = emit_steps(plan_, choices, arena, {step, step + 1});
      expose_tensor_memory(model, arena);
      return measure(model).outputs;
    };
    if (memory_after(choices_[site].schedule) != memory_after({})) {
      throw Error(fmt::format("schedule '{}' changes the values of '{}', so none is kept",
                              driver::to_string(choices_[site].schedule), plan_.sites[site].node));
    }
  }

  void advance_to(int done) {
    done_ = done;
    if (options_.progress) {
      options_.progress(done_, options_.trials * static_cast<int>(open_sites_.size()));
    }
  }

  const Plan& plan_;
  const TuneOptions& options_;
  std::unique_ptr<Device> device_;
  std::vector<SiteChoice> choices_;
  std::vector<int> open_sites_;
  TuningReport report_;
  int done_ = 0;
};

}  // namespace

TuningReport tune(const Graph& graph, const CompileOptions& options, const TuneOptions& tuning,
                  TuningLog& log) {
  constexpr int kMaxTrials = 100'000;
  if (!tuning.make_device) throw Error("the tuner needs a way to make a timed device");
  if (tuning.trials < 1 || tuning.trials > kMaxTrials) {
    throw Error(fmt::format("{} trials is outside 1 to {}", tuning.trials, kMaxTrials));
  }
  const Plan plan = make_plan(graph, options);
  if (std::ssize(plan.sites) * tuning.trials > INT32_MAX) {
    throw Error(fmt::format("{} trials for each of {} operations are too many", tuning.trials,
                            plan.sites.size()));
  }
  return Tuner(plan, tuning, log).run(log);
}

}  // namespace npusim::driver::graph
