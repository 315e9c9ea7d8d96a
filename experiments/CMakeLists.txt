add_executable(voxfit-experiments
  benchmark.cpp evolution.cpp kernels.cpp main.cpp models.cpp relaxation.cpp)
target_link_libraries(voxfit-experiments PRIVATE
  voxfit_library CLI11::CLI11 nlohmann_json::nlohmann_json)
add_dependencies(voxfit-experiments voxfit)

# The peer is a program of its own, so that nothing else depends on PETSc or MPI.
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(PETSC QUIET IMPORTED_TARGET PETSc mpi-c)
endif()
if(PETSC_FOUND)
  add_executable(voxfit-petsc petsc_peer.cpp)
  target_compile_definitions(voxfit-petsc PRIVATE OMPI_SKIP_MPICXX)
  target_link_libraries(voxfit-petsc PRIVATE
    voxfit_library PkgConfig::PETSC nlohmann_json::nlohmann_json)
endif()

# These check answers, never times.
add_test(NAME Experiments.EvolutionMatchesThePublishedMeans
         COMMAND voxfit-experiments evolution --runs 3)
add_test(NAME Experiments.BenchmarkAgreesWithThePeer
         COMMAND voxfit-experiments --device cpu benchmark --repeats 1 bone:40 tibia:8)
