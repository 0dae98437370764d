# A folder with a CMakeLists.txt of its own builds itself; the rest make up npusim::cli.
file(GLOB subprojects CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" "*/CMakeLists.txt")
list(TRANSFORM subprojects REPLACE "/CMakeLists.txt$" "")
set(exclude "^cli/main\\.cpp$")
foreach(folder IN LISTS subprojects)
  string(APPEND exclude "|^${folder}/")
endforeach()

npusim_library(cli EXCLUDE "${exclude}" PUBLIC npusim::conformance
               PRIVATE PkgConfig::XXHASH CLI11::CLI11 spdlog::spdlog)
# Optimizing CLI11 takes long and gains nothing.
if(CMAKE_BUILD_TYPE STREQUAL "Release")
  set_source_files_properties(cli/command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)
endif()

npusim_tests(tools EXCLUDE "${exclude}" LIBRARIES npusim::cli nlohmann_json::nlohmann_json)

add_executable(npusim cli/main.cpp)
npusim_configure_target(npusim)
target_link_libraries(npusim PRIVATE npusim::cli)
# A library that is not called would still be loaded at each start.
target_link_options(npusim PRIVATE LINKER:--as-needed)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  target_compile_definitions(npusim PRIVATE NPUSIM_SANITIZED)
endif()

foreach(folder IN LISTS subprojects)
  add_subdirectory(${folder})
endforeach()
