target_sources(npusim_sim PRIVATE rtl.cpp)
