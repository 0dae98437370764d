# The scoreboards and the plug-in loader are always built; the built-in units need Verilator.
option(NPUSIM_WITH_VERILATOR "Build the RTL units, if Verilator 5 is installed" ON)
include(NpusimRtl)

npusim_glob(sources "*.cpp" "^plugin/|_(test|bench)\\.cpp$")
target_sources(npusim_sim PRIVATE ${sources})
set_source_files_properties(${sources} TARGET_DIRECTORY npusim_sim PROPERTIES UNITY_GROUP rtl)
target_link_libraries(npusim_sim PRIVATE ${CMAKE_DL_LIBS})

function(npusim_built_in_unit unit)
  add_library(npusim_rtl_${unit} OBJECT)
  npusim_rtl_verilate(npusim_rtl_${unit} npusim_rtl_built_in_${unit} UNIT ${unit} TOP npusim_${unit}
                      VERILATOR_ARGS -Wall SOURCES hdl/npusim_${unit}.sv hdl/npusim_handshake.sv
                      ${ARGN})
  target_sources(npusim_sim PRIVATE $<TARGET_OBJECTS:npusim_rtl_${unit}>)
endfunction()

if(NPUSIM_WITH_VERILATOR AND NPUSIM_VERILATOR_FOUND)
  npusim_rtl_add_runtime()
  npusim_built_in_unit(mac PARAMETERS PIXELS=1,CHANNELS=4 PIXELS=1,CHANNELS=8 PIXELS=2,CHANNELS=8
                       PIXELS=4,CHANNELS=8)
  npusim_built_in_unit(output hdl/npusim_rescale.sv PARAMETERS LANES=1 LANES=2 LANES=4)
  npusim_built_in_unit(dma hdl/npusim_dma_walker.sv PARAMETERS BEAT_BYTES=8 BEAT_BYTES=16)
  target_sources(npusim_sim PRIVATE $<TARGET_OBJECTS:npusim_rtl_runtime>)
  npusim_rtl_link_system_libraries(npusim_sim)
  target_compile_definitions(npusim_sim PRIVATE NPUSIM_HAS_BUILT_IN_RTL)
  if(NPUSIM_BUILD_TESTS)
    add_test(NAME rtl_golden COMMAND npusim check --rtl mac,output,dma
                                     "${PROJECT_SOURCE_DIR}/conformance/golden/cases")
  endif()
else()
  message(STATUS "npusim: no built-in RTL units; they need Verilator 5 and NPUSIM_WITH_VERILATOR")
endif()

npusim_tests(rtl LIBRARIES npusim::sim)
