add_executable(voxfit main.cpp)
target_link_libraries(voxfit PRIVATE voxfit_library CLI11::CLI11)

# Parsing the flags is not hot, and compiles in half the time this way.
target_compile_options(voxfit PRIVATE -O0)

if(VOXFIT_PYTHON)
  add_subdirectory(python)
endif()
