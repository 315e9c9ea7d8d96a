cmake_minimum_required(VERSION 3.25)
project(voxfit VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Finds elastic constants from a scan and measured displacements")

option(VOXFIT_CUDA "Build the CUDA back end where nvcc is found" ON)
option(VOXFIT_MPI "Build for mpirun where MPI is found" ON)
option(VOXFIT_PYTHON "Build the Python module" OFF)
option(VOXFIT_WERROR "Treat warnings as errors" OFF)
option(VOXFIT_TESTS "Build the tests and the experiments" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The same objects make the program, the shared library and the Python module.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow>"
                    "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${VOXFIT_WERROR}>>:-Werror>")
add_link_options(LINKER:--as-needed)

if(VOXFIT_CUDA)
  include(cmake/Cuda.cmake)
endif()
include(cmake/Dependencies.cmake)

add_subdirectory(kernels)
add_subdirectory(fem)
add_subdirectory(ea)
add_subdirectory(src)
add_subdirectory(apps)
include(cmake/Install.cmake)
if(VOXFIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(experiments)
endif()
