npusim_library(model PRIVATE PkgConfig::HWY PkgConfig::XXHASH nlohmann_json::nlohmann_json Threads::Threads)
npusim_tests(model LIBRARIES npusim::model PkgConfig::HWY)

# Highway includes this file in itself, once for each target. Unoptimized vector code is too slow
# to test, so it is optimized in every build; under the sanitizers -O2 takes minutes to compile.
set_source_files_properties(datapath/simd/simd_target.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                            COMPILE_OPTIONS $<IF:$<CONFIG:Sanitize>,-O1,-O2> SKIP_PRECOMPILE_HEADERS ON)
# Plain loops here vectorize well, which -O2 alone does not try.
if(CMAKE_BUILD_TYPE STREQUAL "Release")
  set_source_files_properties(datapath/accumulate.cpp datapath/gather_scatter.cpp
                              datapath/packed_weights.cpp weights/mlw_decoder.cpp PROPERTIES
                              COMPILE_OPTIONS -O3)
endif()
