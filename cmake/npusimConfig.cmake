# find_package(npusim) gives npusim::model, ::sim, ::driver, ::traces and ::conformance, and the
# command as npusim::npusim. The libraries are static, so their users link their dependencies too.
set(npusim_missing_packages "")

macro(npusim_need_package name debian_package)
  find_package(${name} QUIET)
  if(NOT ${name}_FOUND)
    list(APPEND npusim_missing_packages ${debian_package})
  endif()
endmacro()

macro(npusim_need_module name module debian_package)
  if(PkgConfig_FOUND AND NOT TARGET PkgConfig::${name})
    pkg_check_modules(${name} QUIET IMPORTED_TARGET ${module})
  endif()
  if(NOT TARGET PkgConfig::${name})
    list(APPEND npusim_missing_packages ${debian_package})
  endif()
endmacro()

npusim_need_package(Threads libc6-dev)
npusim_need_package(PkgConfig pkg-config)
npusim_need_package(fmt libfmt-dev)
npusim_need_package(nlohmann_json nlohmann-json3-dev)
npusim_need_package(pugixml libpugixml-dev)
npusim_need_module(FLATBUFFERS flatbuffers libflatbuffers-dev)
npusim_need_module(HWY libhwy libhwy-dev)
npusim_need_module(MINIZIP minizip libminizip-dev)
npusim_need_module(SYSTEMC systemc libsystemc-dev)
npusim_need_module(XXHASH libxxhash libxxhash-dev)
npusim_need_module(ZSTD libzstd libzstd-dev)

if(npusim_missing_packages)
  list(JOIN npusim_missing_packages " " npusim_missing_packages)
  set(npusim_FOUND FALSE)
  set(npusim_NOT_FOUND_MESSAGE "npusim needs packages that are missing. On Debian or Ubuntu:
  sudo apt-get install ${npusim_missing_packages}")
  return()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/npusimTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/NpusimRtl.cmake")
