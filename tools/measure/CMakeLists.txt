foreach(folder benchmarks calibration experiments weights)
  add_subdirectory(${folder})
endforeach()
