# A folder with a CMakeLists.txt of its own builds itself; the rest make up npusim::cli.
file(GLOB subprojects CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" "*/CMakeLists.txt")
list(TRANSFORM subprojects REPLACE "/CMakeLists.txt$" "")
set(exclude "^cli/main\\.cpp$")
foreach(folder IN LISTS subprojects)
  string(APPEND exclude "|^${folder}/")
endforeach()

npusim_library(cli EXCLUDE "${exclude}" PUBLIC npusim::conformance
               PRIVATE CLI11::CLI11 spdlog::spdlog)
# Optimizing CLI11 takes long and gains nothing.
if(CMAKE_BUILD_TYPE STREQUAL "Release")
  set_source_files_properties(cli/command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)
endif()

# The profile page is compiled in as a string.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/profile.html)
file(READ report/profile.html page)
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/generated/profile_page.inc"
     CONTENT "R\"page(@page@)page\"\n" @ONLY)

npusim_tests(tools EXCLUDE "${exclude}" LIBRARIES npusim::cli)

add_executable(npusim cli/main.cpp)
npusim_configure_target(npusim)
target_link_libraries(npusim PRIVATE npusim::cli)

foreach(folder IN LISTS subprojects)
  add_subdirectory(${folder})
endforeach()
