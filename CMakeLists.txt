cmake_minimum_required(VERSION 3.21)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(covary VERSION ${version} LANGUAGES CXX)

option(COVARY_PYTHON "Build the Python extension, as pip always does" OFF)
option(COVARY_TESTS "Build the C++ tests" OFF)
option(COVARY_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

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

file(GLOB core_sources CONFIGURE_DEPENDS cpp/src/*/*.cpp)
add_library(covary STATIC ${core_sources})
add_library(covary::covary ALIAS covary)
target_compile_features(covary PUBLIC cxx_std_20)
target_include_directories(covary PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include> PRIVATE cpp/src)
target_link_libraries(covary PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen> Threads::Threads)

if(NOT SKBUILD)
  include(cmake/Package.cmake)
endif()

if(COVARY_TESTS)
  enable_testing()
  # Of what Python cannot reach, and of each model where there is no Python. Each fails by its exit status.
  foreach(name binomial family models thread_limits)
    add_executable(test_${name} cpp/tests/test_${name}.cpp)
    target_include_directories(test_${name} PRIVATE cpp/src)
    target_link_libraries(test_${name} PRIVATE covary::covary)
    add_test(NAME ${name} COMMAND test_${name})
  endforeach()
  add_test(NAME models_baseline COMMAND test_models)
  set_tests_properties(models_baseline PROPERTIES ENVIRONMENT COVARY_ISA=baseline)
endif()

if(SKBUILD OR COVARY_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  target_link_libraries(_core PRIVATE covary)
  if(SKBUILD_PROJECT_VERSION)  # which may have a suffix that CMake's own cannot
    set(version ${SKBUILD_PROJECT_VERSION})
  endif()
  target_compile_definitions(_core PRIVATE COVARY_VERSION="${version}"
                             COVARY_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
  install(TARGETS _core DESTINATION covary COMPONENT python)
endif()
