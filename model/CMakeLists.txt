npusim_library(model PRIVATE PkgConfig::HWY PkgConfig::XXHASH Threads::Threads)
npusim_tests(model LIBRARIES npusim::model PkgConfig::HWY)
