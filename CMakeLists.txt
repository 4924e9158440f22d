cmake_minimum_required(VERSION 3.20)
project(covary LANGUAGES CXX)

option(COVARY_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

find_package(Threads REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE PATH_SUFFIXES cmeel.prefix/share/eigen3/cmake)

# Contraction is off because error-free sums need each operation rounded as written; kernels call fma by name.
add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off -fno-math-errno -fno-trapping-math)
if(COVARY_WERROR)
  add_compile_options(-Werror)
endif()

file(GLOB core_sources CONFIGURE_DEPENDS cpp/src/*.cpp cpp/src/kernels/*.cpp)
add_library(covary STATIC ${core_sources})
target_include_directories(covary PUBLIC cpp/include PRIVATE cpp/src)
target_link_libraries(covary PRIVATE Eigen3::Eigen Threads::Threads)

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  target_link_libraries(_core PRIVATE covary)
  target_compile_definitions(_core PRIVATE COVARY_VERSION="${SKBUILD_PROJECT_VERSION}"
                             COVARY_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
  install(TARGETS _core DESTINATION covary)
endif()
