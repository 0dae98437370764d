# npusim_embed(<target> <name> <file>...)
# Lets the target's sources include <name>, which lists the files' bytes for an array's braces.
# This file also runs as the script that writes the list.
if(CMAKE_SCRIPT_MODE_FILE)
  foreach(input IN LISTS INPUTS)
    file(READ "${input}" more HEX)
    string(APPEND digits "${more}")
  endforeach()
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
  file(WRITE "${OUTPUT}" "${bytes}\n")
  return()
endif()

# What must exist before the sources can be compiled one by one, or linted.
add_custom_target(npusim_embedded)

function(npusim_embed target name)
  set(output "${PROJECT_BINARY_DIR}/generated/${name}")
  add_custom_command(OUTPUT "${output}" DEPENDS ${ARGN} VERBATIM
                     COMMAND "${CMAKE_COMMAND}" "-DINPUTS=${ARGN}" "-DOUTPUT=${output}"
                             -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}")
  string(MAKE_C_IDENTIFIER "npusim_${name}" step)
  add_custom_target(${step} DEPENDS "${output}")
  add_dependencies(${target} ${step})
  add_dependencies(npusim_embedded ${step})
  target_include_directories(${target} SYSTEM PRIVATE "${PROJECT_BINARY_DIR}/generated")
endfunction()
