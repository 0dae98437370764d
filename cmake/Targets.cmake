# A file's suffix says where it is built: _test.cpp in its folder's test binary, _libfuzzer.cpp and
# _bench.cpp in programs of their own, and any other .cpp in its folder's library.

function(npusim_glob result pattern exclude)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" "${pattern}")
  if(exclude)
    list(FILTER files EXCLUDE REGEX "${exclude}")
  endif()
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# Private headers are included by their path from the top of the tree.
function(npusim_configure_target target)
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_compile_options(${target} PRIVATE ${NPUSIM_WARNINGS})
  target_link_libraries(${target} PRIVATE fmt::fmt)
  if(NPUSIM_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} PRIVATE "${PROJECT_SOURCE_DIR}/cmake/common_headers.h")
  endif()
endfunction()

# Merges the sources of each folder, so that an edit rebuilds one folder, and private names need to
# be unique only there.
function(npusim_merge_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    get_filename_component(folder "top/${source}" DIRECTORY)
    string(MAKE_C_IDENTIFIER "${folder}" group)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# npusim_library(<name> [EXCLUDE <regex>] [PUBLIC <libraries>] [PRIVATE <libraries>])
# Builds npusim::<name> from the current folder. Its include/ holds the installed headers.
function(npusim_library name)
  cmake_parse_arguments(arg "" "EXCLUDE" "PUBLIC;PRIVATE" ${ARGN})
  npusim_glob(sources "*.cpp" "${arg_EXCLUDE}")
  list(FILTER sources EXCLUDE REGEX "_(test|libfuzzer|bench)\\.cpp$")
  set(target npusim_${name})
  add_library(${target} STATIC ${sources})
  add_library(npusim::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  npusim_configure_target(${target})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC
                             "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
  npusim_merge_by_folder(${target} ${sources})
  target_link_libraries(${target} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# npusim_tests(<name> [EXCLUDE <regex>] [SHARDS <count>] [LIBRARIES <libraries>])
# Builds <name>_tests from the current folder. Tests run from the top of the source tree, so they
# name their data by relative path. CTest runs the shards of a slow program side by side.
function(npusim_tests name)
  cmake_parse_arguments(arg "" "EXCLUDE;SHARDS" "LIBRARIES" ${ARGN})
  npusim_glob(sources "*_test.cpp" "${arg_EXCLUDE}")
  if(NOT NPUSIM_BUILD_TESTS OR NOT sources)
    return()
  endif()
  add_executable(${name}_tests ${sources})
  npusim_configure_target(${name}_tests)
  npusim_merge_by_folder(${name}_tests ${sources})
  # Optimizing GoogleTest's macros takes longer than the tests run.
  target_compile_options(${name}_tests PRIVATE -O0)
  if(NPUSIM_PRECOMPILE_HEADERS)
    target_precompile_headers(${name}_tests PRIVATE <gmock/gmock.h>)
  endif()
  # gtest_main comes first because SystemC also exports a main().
  target_link_libraries(${name}_tests PRIVATE GTest::gtest_main GTest::gmock ${arg_LIBRARIES})
  set(command COMMAND ${name}_tests --gtest_brief=1 WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  if(NOT arg_SHARDS)
    add_test(NAME ${name} ${command})
    return()
  endif()
  math(EXPR last "${arg_SHARDS} - 1")
  foreach(shard RANGE ${last})
    add_test(NAME ${name}_${shard} ${command})
    set_tests_properties(${name}_${shard} PROPERTIES
                         ENVIRONMENT "GTEST_TOTAL_SHARDS=${arg_SHARDS};GTEST_SHARD_INDEX=${shard}")
  endforeach()
endfunction()
