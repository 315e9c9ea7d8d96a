# `cmake --install` and the Debian package. apps/python has the wheel's rules.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS voxfit)
install(TARGETS voxfit_shared EXPORT voxfit)
install(DIRECTORY include/voxfit TYPE INCLUDE)
install(FILES schema/case.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/voxfit)
install(FILES README.md TYPE DOC)
install(FILES LICENSE RENAME copyright TYPE DOC)
install(DIRECTORY docs TYPE DOC)

# The library has all that it needs inside, so its targets are the whole of its package.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/voxfit)
install(EXPORT voxfit NAMESPACE voxfit:: FILE voxfit-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(voxfit-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/voxfit-config-version.cmake DESTINATION ${package_folder})

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The voxfit developers")
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "An evolutionary search on a voxel finite element model, with error bars.\n\
This package has the command, the C++ library and the manual.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openmpi-bin, paraview")
include(CPack)
