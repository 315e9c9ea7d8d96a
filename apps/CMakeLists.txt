add_executable(voxfit main.cpp)
target_link_libraries(voxfit PRIVATE voxfit_library CLI11::CLI11)

if(VOXFIT_PYTHON)
  add_subdirectory(python)
endif()
