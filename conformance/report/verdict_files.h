// The files in which a verb leaves its verdict: reports, pages and JUnit files.
#pragma once

#include <exception>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/base/file_ledger.h"

namespace npusim::conformance {

// For a verb that could not finish. An older verdict of that verb must not stand for this run, so a
// JUnit file gets `why` as its one failure, and a report or page is removed. Any other file stays.
void withdraw_verdicts(std::string_view verb, std::span<const std::string> paths,
                       std::string_view why);

// As FileLedger::will_write(). It also refuses to replace a model, a tensor or a trace, which a
// flag whose value was left out would take for its own.
void plan_verdict_file(FileLedger& ledger, const std::string& path);

// Calls action(ledger) with a ledger that knows of the files, and withdraws them if it throws.
template <typename Action>
auto with_verdict_files(std::string_view verb, const std::vector<std::string>& paths,
                        const Action& action) {
  FileLedger ledger;
  try {
    for (const std::string& path : paths) plan_verdict_file(ledger, path);
    return action(ledger);
  } catch (const std::exception& error) {
    withdraw_verdicts(verb, paths, error.what());
    throw;
  }
}

}  // namespace npusim::conformance
