// The commands that are one call of npusim::conformance. Each prints its result, and returns the
// exit code.
#pragma once

#include <npusim/conformance/check.h>
#include <npusim/conformance/demo.h>
#include <npusim/conformance/diff.h>
#include <npusim/conformance/fuzz.h>
#include <npusim/conformance/replay.h>
#include <npusim/conformance/run.h>
#include <npusim/conformance/sweep.h>
#include <npusim/conformance/verify.h>

#include <string>
#include <vector>

namespace npusim::cli {

struct FuzzCommandOptions {
  conformance::FuzzOptions fuzz;
  bool list_every_bin = false;
};

struct ReplayCommandOptions {
  std::vector<std::string> traces;
  conformance::ReplayOptions replay;
};

int run_command(const conformance::RunOptions& given);
int check_command(const conformance::CheckOptions& given);
int sweep_command(const conformance::SweepOptions& given);
int verify_command(const conformance::VerifyOptions& options);
int replay_command(const ReplayCommandOptions& given);
int demo_command(const conformance::DemoOptions& options);
int diff_command(const conformance::DiffOptions& options);
int fuzz_command(const FuzzCommandOptions& given);

}  // namespace npusim::cli
