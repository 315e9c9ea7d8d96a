add_library(voxfit_kernels STATIC cpu_device.cpp)
target_include_directories(voxfit_kernels PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(voxfit_kernels SYSTEM PUBLIC ${RANDOM123_INCLUDE_DIR})
# Only the portable Philox is used, and the SSE types of Random123 are slow to parse.
target_compile_definitions(voxfit_kernels PUBLIC R123_USE_SSE=0 R123_USE_AES_NI=0)
target_link_libraries(voxfit_kernels PRIVATE OpenMP::OpenMP_CXX)
# Packs never cross a real call, so their calling convention does not matter.
target_compile_options(voxfit_kernels PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-Wno-psabi>)
set_source_files_properties(cpu_device.cpp PROPERTIES COMPILE_OPTIONS
  "-ffp-contract=fast;-fno-math-errno;-fno-trapping-math")
set_target_properties(voxfit_kernels PROPERTIES UNITY_BUILD OFF)

if(CMAKE_CUDA_COMPILER AND VOXFIT_CUDA)
  message(STATUS "voxfit: building with CUDA ${CMAKE_CUDA_COMPILER_VERSION}")
  target_sources(voxfit_kernels PRIVATE cuda_device.cu)
else()
  message(STATUS "voxfit: building without CUDA")
  target_sources(voxfit_kernels PRIVATE no_cuda.cpp)
endif()
