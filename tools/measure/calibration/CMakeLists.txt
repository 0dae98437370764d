add_executable(npusim-timing fit.cpp main.cpp measurements.cpp)
npusim_configure_target(npusim-timing)
target_link_libraries(npusim-timing PRIVATE npusim::driver npusim::sim)
