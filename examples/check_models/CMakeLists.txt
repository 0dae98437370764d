cmake_minimum_required(VERSION 3.25)
project(npusim_check_models_example LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(npusim REQUIRED)
endif()

add_executable(check_models check_models.cpp)
target_link_libraries(check_models PRIVATE npusim::conformance)
add_test(NAME check_models COMMAND check_models
         "${CMAKE_CURRENT_SOURCE_DIR}/../../conformance/golden/cases/mixed/transpose")
