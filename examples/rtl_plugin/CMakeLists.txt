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
