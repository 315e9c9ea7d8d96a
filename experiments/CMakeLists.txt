add_executable(voxfit-experiments evolution.cpp kernels.cpp main.cpp models.cpp)
target_link_libraries(voxfit-experiments PRIVATE voxfit_library CLI11::CLI11)

add_test(NAME Experiments.Evolution COMMAND voxfit-experiments evolution --runs 3)
