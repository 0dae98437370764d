# npusim_add_rtl_plugin(<name> UNIT <mac|output|dma> TOP <module> SOURCES <file>...
#                       [PARAMETERS <NAME=value[,NAME=value]...>...] [VERILATOR_ARGS <argument>...]
#                       [COVERAGE])
#
# Builds <name>.so, which `npusim --rtl <unit>=<name>.so` loads. Each word of PARAMETERS gives one
# size of the module; npusim takes the one that suits the NPU, or else the first. Headers (.svh,
# .vh) among the SOURCES are found by `include. NPUSIM_VERILATOR_FOUND says whether it can be used.

find_program(NPUSIM_VERILATOR verilator HINTS ENV VERILATOR_ROOT PATH_SUFFIXES bin)
set(NPUSIM_VERILATOR_FOUND FALSE CACHE INTERNAL "")
if(NPUSIM_VERILATOR)
  execute_process(COMMAND "${NPUSIM_VERILATOR}" -V OUTPUT_VARIABLE npusim_verilator_says)
  if(npusim_verilator_says MATCHES "^Verilator ([0-9.]+)" AND CMAKE_MATCH_1 VERSION_GREATER_EQUAL 5)
    execute_process(COMMAND "${NPUSIM_VERILATOR}" --getenv VERILATOR_ROOT
                    OUTPUT_VARIABLE npusim_verilator_says OUTPUT_STRIP_TRAILING_WHITESPACE)
    set(NPUSIM_VERILATOR_INCLUDE "${npusim_verilator_says}/include" CACHE INTERNAL "")
    set(NPUSIM_VERILATOR_FOUND TRUE CACHE INTERNAL "")
  endif()
endif()

# Beside this file once installed, and in sim/rtl in the source tree.
function(npusim_rtl_kit_directory result)
  set(kit "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/rtl-plugin")
  if(NOT EXISTS "${kit}")
    get_filename_component(kit "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../sim/rtl/plugin" ABSOLUTE)
  endif()
  set(${result} "${kit}" PARENT_SCOPE)
endfunction()

# Verilator's code gets the same flags in every kind of build: it is not ours to warn about, lint
# or sanitize, and it is too slow without optimization.
function(npusim_rtl_configure_target target optimization coverage)
  npusim_rtl_kit_directory(kit)
  set_target_properties(${target} PROPERTIES
                        POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                        UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF CXX_CLANG_TIDY ""
                        CXX_STANDARD 17)
  target_include_directories(${target} PRIVATE "${kit}")
  target_include_directories(${target} SYSTEM PRIVATE
                             "${NPUSIM_VERILATOR_INCLUDE}" "${NPUSIM_VERILATOR_INCLUDE}/vltstd")
  target_compile_definitions(${target} PRIVATE
                             VL_TIME_CONTEXT VM_SC=0 VM_TRACE=1 VM_COVERAGE=${coverage})
  target_compile_options(${target} PRIVATE ${optimization} -g0 -w -fno-sanitize=all)
endfunction()

# One runtime serves every unit of a project.
function(npusim_rtl_add_runtime)
  if(NOT TARGET npusim_rtl_runtime)
    npusim_rtl_kit_directory(kit)
    add_library(npusim_rtl_runtime OBJECT "${kit}/runtime.cpp")
    npusim_rtl_configure_target(npusim_rtl_runtime -O1 0)
    # This file is written by hand, so linters should find it.
    set_target_properties(npusim_rtl_runtime PROPERTIES
                          EXPORT_COMPILE_COMMANDS "${CMAKE_EXPORT_COMPILE_COMMANDS}")
  endif()
endfunction()

function(npusim_rtl_link_system_libraries target)
  find_package(Threads REQUIRED)
  # Verilator asks whether an atomic is lock-free, which Clang leaves to libatomic.
  target_link_libraries(${target} PRIVATE Threads::Threads $<$<CXX_COMPILER_ID:Clang>:atomic>)
endfunction()

# Adds the Verilated module to a target, behind the function <entry>.
function(npusim_rtl_verilate target entry)
  cmake_parse_arguments(PARSE_ARGV 2 arg "COVERAGE" "UNIT;TOP" "SOURCES;PARAMETERS;VERILATOR_ARGS")
  if(NOT arg_UNIT MATCHES "^(mac|output|dma)$" OR NOT arg_TOP OR NOT arg_SOURCES
     OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "${target} needs UNIT <mac|output|dma> TOP <module> SOURCES <file>...")
  endif()
  if(NOT arg_PARAMETERS)
    set(arg_PARAMETERS defaults)
  endif()
  # Verilator cannot save a model that counts coverage.
  if(arg_COVERAGE)
    set(arguments --coverage-line)
    npusim_rtl_configure_target(${target} -O1 1)
  else()
    set(arguments --savable)
    npusim_rtl_configure_target(${target} -O2 0)
  endif()
  set(inputs "")
  foreach(source IN LISTS arg_SOURCES)
    get_filename_component(source "${source}" ABSOLUTE)
    list(APPEND inputs "${source}")
    # Assertions quote the path.
    file(RELATIVE_PATH source "${CMAKE_CURRENT_SOURCE_DIR}" "${source}")
    if(source MATCHES "\\.s?vh$")
      get_filename_component(directory "./${source}" DIRECTORY)
      list(APPEND arguments "-I${directory}")
    else()
      list(APPEND arguments "${source}")
    endif()
  endforeach()
  list(APPEND arguments ${arg_VERILATOR_ARGS})

  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/NpusimVerilate.cmake")
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${target}.verilated/unit.cpp")
  add_custom_command(OUTPUT "${output}" DEPENDS ${inputs} "${script}"
                     COMMAND "${CMAKE_COMMAND}" "-DVERILATOR=${NPUSIM_VERILATOR}"
                             "-DUNIT=${arg_UNIT}" "-DTOP=${arg_TOP}" "-DVARIANTS=${arg_PARAMETERS}"
                             "-DARGUMENTS=${arguments}" "-DENTRY=${entry}" "-DOUTPUT=${output}"
                             -P "${script}"
                     WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
                     COMMENT "Verilating ${arg_TOP}" VERBATIM)
  target_sources(${target} PRIVATE "${output}")
endfunction()

function(npusim_add_rtl_plugin name)
  if(NOT NPUSIM_VERILATOR_FOUND)
    message(FATAL_ERROR "The plug-in ${name} needs Verilator 5. On Debian or Ubuntu:\n"
                        "  sudo apt-get install verilator")
  endif()
  npusim_rtl_add_runtime()
  add_library(${name} MODULE $<TARGET_OBJECTS:npusim_rtl_runtime>)
  set_target_properties(${name} PROPERTIES PREFIX "")
  npusim_rtl_link_system_libraries(${name})
  npusim_rtl_verilate(${name} npusim_rtl_plugin ${ARGN})
  if("COVERAGE" IN_LIST ARGN)
    if(NOT TARGET npusim_rtl_coverage)
      add_library(npusim_rtl_coverage OBJECT "${NPUSIM_VERILATOR_INCLUDE}/verilated_cov.cpp")
      npusim_rtl_configure_target(npusim_rtl_coverage -O1 1)
    endif()
    target_sources(${name} PRIVATE $<TARGET_OBJECTS:npusim_rtl_coverage>)
  endif()
endfunction()
