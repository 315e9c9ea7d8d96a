# Enables CUDA where there is a compiler for it.
find_program(VOXFIT_NVCC nvcc PATHS /usr/local/cuda/bin)
if(VOXFIT_NVCC AND NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${VOXFIT_NVCC} CACHE FILEPATH "The CUDA compiler" FORCE)
endif()
if(NOT CMAKE_CUDA_COMPILER)
  return()
endif()

# Compiling for one architecture takes a third of the time. So a plain build makes machine code only
# for this machine's cards. Without one it makes PTX, which a driver as new as the toolkit compiles
# for any card at the first run. CMAKE_CUDA_ARCHITECTURES or $CUDAARCHS overrules all this.
if(DEFINED CMAKE_CUDA_ARCHITECTURES OR DEFINED ENV{CUDAARCHS})
  enable_language(CUDA)
else()
  set(CMAKE_CUDA_ARCHITECTURES 75-virtual)
  enable_language(CUDA)
  # The cards that CMake has just found, such as 86-real, and that this nvcc knows.
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-arch OUTPUT_VARIABLE known)
  set(cards)
  foreach(card IN LISTS CMAKE_CUDA_ARCHITECTURES_NATIVE)
    string(REPLACE "-real" "" card "${card}")
    if(card MATCHES "^[0-9]+$" AND known MATCHES "compute_${card}\n")
      list(APPEND cards ${card})
    endif()
  endforeach()
  if(VOXFIT_PORTABLE)
    # Turing, Ampere and Ada, Hopper, and PTX for whatever is newer.
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
  elseif(cards)
    set(CMAKE_CUDA_ARCHITECTURES ${cards})
  endif()
endif()

# CMake 3.25.1 does not know that nvcc has C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
# This is the level of the host's code only, which does nothing but launch.
string(REPLACE -O3 -O1 CMAKE_CUDA_FLAGS_RELEASE "${CMAKE_CUDA_FLAGS_RELEASE}")
string(APPEND CMAKE_CUDA_FLAGS
  " --expt-relaxed-constexpr --Werror cross-execution-space-call -Xcompiler=-Wall,-Wextra")
if(VOXFIT_WERROR)
  string(APPEND CMAKE_CUDA_FLAGS " --Werror all-warnings -Xcompiler=-Werror")
endif()
