# Enables CUDA where there is a compiler for it.
find_program(VOXFIT_NVCC nvcc PATHS /usr/local/cuda/bin)
if(VOXFIT_NVCC AND NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${VOXFIT_NVCC} CACHE FILEPATH "The CUDA compiler" FORCE)
endif()
if(NOT CMAKE_CUDA_COMPILER)
  return()
endif()

# Machine code for Turing, Ampere, Ada and Hopper, and PTX for whatever is newer.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
endif()
enable_language(CUDA)

# CMake 3.25.1 does not know that nvcc has C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
string(APPEND CMAKE_CUDA_FLAGS
  " --expt-relaxed-constexpr --Werror cross-execution-space-call -Xcompiler=-Wall,-Wextra")
if(VOXFIT_WERROR)
  string(APPEND CMAKE_CUDA_FLAGS " --Werror all-warnings -Xcompiler=-Werror")
endif()
