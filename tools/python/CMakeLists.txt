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
Python_add_library(npusim_python MODULE WITH_SOABI ${sources})
npusim_configure_target(npusim_python)
set_target_properties(npusim_python PROPERTIES OUTPUT_NAME _core CXX_VISIBILITY_PRESET hidden
                                               LIBRARY_OUTPUT_DIRECTORY "${package}")
target_include_directories(npusim_python SYSTEM PRIVATE "${NPUSIM_PYBIND11_INCLUDE_DIR}")
# The bindings only pass arguments on, and optimizing them would triple their compile time.
target_compile_options(npusim_python PRIVATE -O0)
target_link_libraries(npusim_python PRIVATE npusim::conformance npusim_version)

file(MAKE_DIRECTORY "${package}")
file(GLOB modules CONFIGURE_DEPENDS npusim/*.py npusim/*.pyi npusim/py.typed)
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK "${module}" "${package}/${name}" SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS npusim_python LIBRARY DESTINATION npusim)
endif()
