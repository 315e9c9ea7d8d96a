add_executable(voxfit main.cpp allocation.cpp)
target_link_libraries(voxfit PRIVATE voxfit_library CLI11::CLI11)

# CMake would otherwise end the path with a colon, which has the program look for its libraries in
# whatever folder it is run from.
set_target_properties(voxfit PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)

# Parsing the flags is not hot, and compiles in half the time this way.
target_compile_options(voxfit PRIVATE -O0)
set_source_files_properties(allocation.cpp PROPERTIES COMPILE_OPTIONS -O2)

if(VOXFIT_PYTHON)
  add_subdirectory(python)
endif()
