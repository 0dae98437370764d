find_package(benchmark QUIET)
if(NOT NPUSIM_BUILD_TESTS OR NOT benchmark_FOUND OR CMAKE_BUILD_TYPE STREQUAL "Sanitize")
  return()
endif()

add_executable(inner_loops_bench inner_loops_bench.cpp)
npusim_configure_target(inner_loops_bench)
target_link_libraries(inner_loops_bench PRIVATE npusim::model benchmark::benchmark)
# Highway includes the file in itself.
set_target_properties(inner_loops_bench PROPERTIES UNITY_BUILD OFF)
