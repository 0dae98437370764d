# Builds small_output.so, for `npusim run MODEL --rtl output=small_output.so`.
cmake_minimum_required(VERSION 3.25)
project(npusim_rtl_plugin_example LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(npusim REQUIRED)
elseif(NOT NPUSIM_WITH_VERILATOR OR NOT NPUSIM_VERILATOR_FOUND)
  return()
endif()

npusim_add_rtl_plugin(small_output UNIT output TOP small_output SOURCES small_output.sv
                      VERILATOR_ARGS -Wall)
# The same unit with a bug.
npusim_add_rtl_plugin(ties_down UNIT output TOP small_output SOURCES small_output.sv
                      PARAMETERS "TIES_DOWN=1'b1")

if(NOT PROJECT_IS_TOP_LEVEL)
  set(cases "${npusim_SOURCE_DIR}/conformance/golden/cases")
  add_test(NAME rtl_plugin COMMAND npusim check "${cases}/rules" "${cases}/graphs/cascade_int16"
                                   --rtl "mac,output=$<TARGET_FILE:small_output>")
  add_test(NAME rtl_plugin_with_bug COMMAND npusim check "${cases}/rules/natural_negative_ties"
                                            --rtl "mac,output=$<TARGET_FILE:ties_down>")
  add_test(NAME rtl_plugin_of_other_unit COMMAND npusim check "${cases}/digits"
                                                 --rtl "mac=$<TARGET_FILE:small_output>")
  set_tests_properties(rtl_plugin_with_bug PROPERTIES
                       PASS_REGULAR_EXPRESSION "the RTL output unit departs from the model")
  set_tests_properties(rtl_plugin_of_other_unit PROPERTIES
                       PASS_REGULAR_EXPRESSION "for the output unit, not for the mac unit")
endif()
