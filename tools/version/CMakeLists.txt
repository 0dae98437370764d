# The revision is looked up at every build, and only this one small file depends on it.
set(source "${CMAKE_CURRENT_BINARY_DIR}/version.cpp")
add_custom_target(npusim_revision BYPRODUCTS "${source}" VERBATIM
                  COMMAND "${CMAKE_COMMAND}" "-DSOURCE_DIR=${PROJECT_SOURCE_DIR}"
                          "-DVERSION=${PROJECT_VERSION}" "-DOUTPUT=${source}"
                          -P "${CMAKE_CURRENT_SOURCE_DIR}/WriteVersion.cmake")
add_library(npusim_version STATIC "${source}")
npusim_configure_target(npusim_version)
add_dependencies(npusim_version npusim_revision)
set_target_properties(npusim_version PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF)
target_link_libraries(npusim_cli PUBLIC npusim_version)
