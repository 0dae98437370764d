npusim_library(traces PUBLIC npusim::model PRIVATE PkgConfig::XXHASH PkgConfig::ZSTD)
npusim_tests(traces LIBRARIES npusim::traces PkgConfig::XXHASH)
