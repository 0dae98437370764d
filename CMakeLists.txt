cmake_minimum_required(VERSION 3.25)
project(npusim VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Bit-exact, cycle-approximate simulator of the Arm Ethos-U55, U65 and U85")

option(NPUSIM_BUILD_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(NPUSIM_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(Toolchain)
include(Dependencies)
include(Targets)
include(Embed)

if(NPUSIM_BUILD_TESTS)
  enable_testing()
endif()

foreach(part model sim driver traces conformance tools)
  add_subdirectory(${part})
endforeach()
if(NPUSIM_BUILD_TESTS)
  add_subdirectory(examples)
endif()

include(Install)
