if(NOT NPUSIM_BUILD_TESTS)
  return()
endif()
npusim_glob(sources "*.cpp" "")
add_executable(npusim_experiments ${sources})
npusim_configure_target(npusim_experiments)
target_link_libraries(npusim_experiments PRIVATE npusim::conformance)
add_dependencies(npusim_experiments npusim)
target_compile_definitions(npusim_experiments PRIVATE NPUSIM_PROGRAM="$<TARGET_FILE:npusim>")

foreach(experiment waits replays)
  add_test(NAME experiment_${experiment}
           COMMAND npusim_experiments ${experiment} conformance/golden/cases/graphs
                   conformance/golden/cases/rules/two_softmaxes conformance/golden/cases/mixed/add
           WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endforeach()
