add_library(voxfit_ea STATIC chains.cpp objective.cpp population.cpp survival.cpp)
target_link_libraries(voxfit_ea PUBLIC voxfit_kernels PRIVATE Boost::headers)
# Populations are bred in kernels/, so this code is not hot.
target_compile_options(voxfit_ea PRIVATE $<$<CONFIG:Release>:-O2>)
