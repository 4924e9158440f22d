# Cross-compiles with Zig's Clang, which carries the C and C++ libraries of every target.
# Set ZIG to the zig program, and ZIG_TARGET to a target such as aarch64-macos.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG ZIG_TARGET)

string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR ${ZIG_TARGET})
if(ZIG_TARGET MATCHES "macos")
  set(CMAKE_SYSTEM_NAME Darwin)
  # CMake insists on this tool, which only shared libraries use.
  set(CMAKE_INSTALL_NAME_TOOL false CACHE FILEPATH "")
elseif(ZIG_TARGET MATCHES "windows")
  set(CMAKE_SYSTEM_NAME Windows)
else()
  set(CMAKE_SYSTEM_NAME Linux)
endif()

set(CMAKE_CXX_COMPILER ${ZIG} c++ -target ${ZIG_TARGET})
set(CMAKE_AR ${ZIG} CACHE FILEPATH "")
set(CMAKE_CXX_CREATE_STATIC_LIBRARY "<CMAKE_COMMAND> -E rm -f <TARGET>" "<CMAKE_AR> ar qcs <TARGET> <OBJECTS>")
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
# Zig adds debugging information unless it is told not to.
set(CMAKE_CXX_FLAGS_INIT -g0)
