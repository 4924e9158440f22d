# Installs the library, its headers and what find_package(covary) needs.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/covary)
write_basic_package_version_file(covaryConfigVersion.cmake COMPATIBILITY SameMinorVersion)

install(TARGETS covary EXPORT covaryTargets COMPONENT library INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY cpp/include/covary TYPE INCLUDE COMPONENT library)
install(EXPORT covaryTargets NAMESPACE covary:: DESTINATION ${package_directory} COMPONENT library)
install(FILES cmake/covaryConfig.cmake ${PROJECT_BINARY_DIR}/covaryConfigVersion.cmake
        DESTINATION ${package_directory} COMPONENT library)
