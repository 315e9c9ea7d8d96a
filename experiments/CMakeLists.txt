add_executable(voxfit-experiments
  benchmark.cpp evolution.cpp kernels.cpp main.cpp methods.cpp models.cpp populations.cpp
  relaxation.cpp substructures.cpp)
target_link_libraries(voxfit-experiments PRIVATE
  voxfit_library CLI11::CLI11 nlohmann_json::nlohmann_json)
add_dependencies(voxfit-experiments voxfit)

# Each peer is a program of its own, so that nothing else depends on it.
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

find_library(PAGMO_LIBRARY pagmo)
if(PAGMO_LIBRARY)
  find_package(Boost REQUIRED COMPONENTS serialization)
  add_executable(voxfit-pagmo pagmo_peer.cpp)
  target_compile_options(voxfit-pagmo PRIVATE -O1)
  target_link_libraries(voxfit-pagmo PRIVATE
    voxfit_library CLI11::CLI11 ${PAGMO_LIBRARY} Boost::serialization)
  add_test(NAME Experiments.FrontsAreAsGoodAsPagmos COMMAND voxfit-pagmo fronts --runs 3)
endif()

find_path(CHOLMOD_INCLUDE_DIR cholmod.h PATH_SUFFIXES suitesparse)
find_library(CHOLMOD_LIBRARY cholmod)
if(CHOLMOD_LIBRARY)
  find_package(OpenMP REQUIRED COMPONENTS CXX)
  add_executable(voxfit-cholmod cholmod_peer.cpp models.cpp)
  target_include_directories(voxfit-cholmod SYSTEM PRIVATE ${CHOLMOD_INCLUDE_DIR})
  target_link_libraries(voxfit-cholmod PRIVATE voxfit_library CLI11::CLI11 ${CHOLMOD_LIBRARY}
    OpenMP::OpenMP_CXX)
  add_test(NAME Experiments.FactorsSolveAsTheirPeers COMMAND voxfit-cholmod cube:8 bone:20)
endif()

# These check answers, never times.
add_test(NAME Experiments.EvolutionMatchesThePublishedMeans
         COMMAND voxfit-experiments evolution --runs 3)
add_test(NAME Experiments.BenchmarkAgreesWithThePeer
         COMMAND voxfit-experiments --device cpu benchmark --repeats 1 bone:40 tibia:8)
add_test(NAME Experiments.MethodsAgree COMMAND voxfit-experiments --device cpu methods --edge 8)
add_test(NAME Experiments.InterfaceIterationsHardlyGrow
         COMMAND voxfit-experiments --device cpu substructures cube:16 bone:32)
