add_library(voxfit_ea STATIC objective.cpp population.cpp)
target_link_libraries(voxfit_ea PUBLIC voxfit_kernels)
