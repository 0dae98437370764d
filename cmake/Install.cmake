# What `cmake --install`, CPack and a wheel get (docs/install.md).
if(SKBUILD)
  install(TARGETS npusim RUNTIME DESTINATION "${SKBUILD_SCRIPTS_DIR}")
  return()
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(config_dir "${CMAKE_INSTALL_LIBDIR}/cmake/npusim")

install(TARGETS npusim EXPORT npusim)
foreach(part model sim driver traces conformance)
  install(TARGETS npusim_${part} EXPORT npusim INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
  install(DIRECTORY ${part}/include/ TYPE INCLUDE)
endforeach()
install(TARGETS npusim_reference EXPORT npusim)
install(EXPORT npusim NAMESPACE npusim:: FILE npusimTargets.cmake DESTINATION "${config_dir}")

write_basic_package_version_file(npusimConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/npusimConfig.cmake "${PROJECT_BINARY_DIR}/npusimConfigVersion.cmake"
              cmake/NpusimRtl.cmake cmake/NpusimVerilate.cmake DESTINATION "${config_dir}")
install(DIRECTORY sim/rtl/plugin/ DESTINATION "${config_dir}/rtl-plugin")
install(DIRECTORY sim/rtl/hdl/ DESTINATION "${CMAKE_INSTALL_DATADIR}/npusim/rtl")
install(FILES LICENSE NOTICE README.md TYPE DOC)
install(FILES sim/firmware/shim/LICENSE TYPE DOC RENAME LICENSE.qemu-shim)
install(DIRECTORY docs TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The npusim developers")
set(CPACK_PACKAGING_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION electronics)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Runs and checks Vela-compiled models without a board. Holds the command, the static\n"
    "libraries and their headers.")
string(JOIN "" CPACK_DEBIAN_PACKAGE_DESCRIPTION ${CPACK_DEBIAN_PACKAGE_DESCRIPTION})
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# What find_package(npusim) needs; the command runs without them.
string(JOIN ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS libflatbuffers-dev libfmt-dev libhwy-dev
       libminizip-dev libpugixml-dev libsystemc-dev libxxhash-dev libzstd-dev nlohmann-json3-dev
       pkg-config)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS qemu-system-arm)
include(CPack)
