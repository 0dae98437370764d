# A folder with a CMakeLists.txt of its own builds itself; the rest make up npusim::cli.
file(GLOB subprojects CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" "*/CMakeLists.txt")
list(TRANSFORM subprojects REPLACE "/CMakeLists.txt$" "")
set(exclude "^cli/main\\.cpp$")
foreach(folder IN LISTS subprojects)
  string(APPEND exclude "|^${folder}/")
endforeach()

npusim_library(cli EXCLUDE "${exclude}" PUBLIC npusim::conformance
               PRIVATE CLI11::CLI11 PkgConfig::INIH spdlog::spdlog)
npusim_tests(tools EXCLUDE "${exclude}" LIBRARIES npusim::cli)

add_executable(npusim cli/main.cpp)
npusim_configure_target(npusim)
target_link_libraries(npusim PRIVATE npusim::cli)

foreach(folder IN LISTS subprojects)
  add_subdirectory(${folder})
endforeach()
