# Every folder with a CMakeLists.txt of its own is an example.
file(GLOB example_lists CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/*/CMakeLists.txt")
foreach(example_list IN LISTS example_lists)
  cmake_path(GET example_list PARENT_PATH example)
  add_subdirectory("${example}")
endforeach()
