# A script for `cmake -P`. It leaves OUTPUT untouched unless the version or the revision changed.
set(revision "")
# A source archive may lie inside some other repository.
if(EXISTS "${SOURCE_DIR}/.git")
  execute_process(COMMAND git describe --always --dirty --abbrev=12 --exclude=*
                  WORKING_DIRECTORY "${SOURCE_DIR}" OUTPUT_VARIABLE revision
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(revision STREQUAL "")
  set(revision unknown)
endif()

file(CONFIGURE OUTPUT "${OUTPUT}" @ONLY CONTENT [[
#include "tools/version/version.h"

std::string_view npusim::cli::version() { return "@VERSION@"; }
std::string_view npusim::cli::git_revision() { return "@revision@"; }
]])
