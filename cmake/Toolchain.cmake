# Compiler settings shared by every target.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# The hot loops are vectorized by hand, so -O3 only lengthens the build. Float contraction would
# change the last bit of scales that must equal TFLite's.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
add_compile_options(-fno-semantic-interposition -ffp-contract=off)

# Most of a file's compile time goes into library headers, so merged sources halve the build.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile the sources of each folder merged")

find_program(NPUSIM_CCACHE ccache)
if(NPUSIM_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${NPUSIM_CCACHE}")
endif()

set(NPUSIM_WARNINGS -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # g++ 12 reports these inside std::string and std::optional, for correct code.
  list(APPEND NPUSIM_WARNINGS -Wno-restrict -Wno-maybe-uninitialized)
endif()
if(NPUSIM_WARNINGS_AS_ERRORS)
  list(APPEND NPUSIM_WARNINGS -Werror)
endif()
