# The Python package. In the build tree it can be imported from python/.
if(SKBUILD)
  set(default ON)
elseif(CMAKE_CXX_FLAGS MATCHES "-fsanitize" OR NOT PROJECT_IS_TOP_LEVEL)
  set(default OFF) # An ordinary Python cannot load a sanitized module.
else()
  set(default AUTO)
endif()
set(NPUSIM_PYTHON ${default} CACHE STRING "Build the Python module: ON, OFF, or AUTO if possible")
if(NOT NPUSIM_PYTHON)
  return()
endif()

set(missing "")
set(Python_FIND_UNVERSIONED_NAMES FIRST) # The python3 that a shell would run.
find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
find_path(NPUSIM_PYBIND11_INCLUDE_DIR pybind11/pybind11.h)
if(NOT Python_FOUND)
  list(APPEND missing python3-dev)
endif()
if(NOT NPUSIM_PYBIND11_INCLUDE_DIR)
  list(APPEND missing pybind11-dev)
endif()
if(missing)
  list(JOIN missing " " missing)
  if(NPUSIM_PYTHON STREQUAL "AUTO")
    message(STATUS "The Python module is left out. For it: sudo apt-get install ${missing}")
    return()
  endif()
  message(FATAL_ERROR "npusim's Python module needs packages that are missing. On Debian or "
                      "Ubuntu:\n  sudo apt-get install ${missing}")
endif()

set(package "${PROJECT_BINARY_DIR}/python/npusim")
npusim_glob(sources "bindings/*.cpp" "")

function(npusim_configure_module target)
  npusim_configure_target(${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME _core CXX_VISIBILITY_PRESET hidden
                                             LIBRARY_OUTPUT_DIRECTORY "${package}")
  target_include_directories(${target} SYSTEM PRIVATE ${ARGN})
  # The bindings only pass arguments on, and optimizing them would triple their compile time.
  target_compile_options(${target} PRIVATE -O0)
  target_link_libraries(${target} PRIVATE npusim::conformance npusim_version)
  target_link_options(${target} PRIVATE LINKER:--as-needed)
  if(SKBUILD)
    install(TARGETS ${target} LIBRARY DESTINATION npusim)
  endif()
endfunction()

Python_add_library(npusim_python MODULE WITH_SOABI ${sources})
npusim_configure_module(npusim_python "${NPUSIM_PYBIND11_INCLUDE_DIR}")

# A wheel may hold a module for a second Python, such as "3.13". That needs only its headers and a
# pybind11 that knows it. The settings are not cached, so the next wheel is a plain one again.
set(other_python "${NPUSIM_OTHER_PYTHON}")
set(other_headers "${NPUSIM_OTHER_PYTHON_INCLUDE_DIR}")
unset(NPUSIM_OTHER_PYTHON CACHE)
unset(NPUSIM_OTHER_PYTHON_INCLUDE_DIR CACHE)
if(other_python)
  add_library(npusim_other_python MODULE ${sources})
  npusim_configure_module(npusim_other_python "${other_headers}/python${other_python}"
                          "${other_headers}")
  string(REPLACE "." "" digits "${other_python}")
  string(REGEX REPLACE "^cpython-[0-9]+" "cpython-${digits}" abi "${Python_SOABI}")
  set_target_properties(npusim_other_python PROPERTIES PREFIX "" SUFFIX ".${abi}.so")
  add_dependencies(npusim_python npusim_other_python)
endif()

file(MAKE_DIRECTORY "${package}")
file(GLOB modules CONFIGURE_DEPENDS npusim/*.py npusim/*.pyi npusim/py.typed)
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK "${module}" "${package}/${name}" SYMBOLIC)
endforeach()
