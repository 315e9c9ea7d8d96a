add_library(voxfit_fem STATIC
  solvers/batch/batch_multigrid.cpp
  solvers/batch/batch_solver.cpp
  mesh/boundary.cpp
  solvers/multigrid/coarsening.cpp
  solvers/multigrid/conjugate_gradients.cpp
  solvers/direct/block_matrix.cpp
  solvers/direct/cholesky.cpp
  solvers/direct/ordering.cpp
  solvers/direct/skyline.cpp
  mechanics/free_motions.cpp
  solvers/multigrid/hierarchy.cpp
  mechanics/elasticity.cpp
  mechanics/loading.cpp
  mechanics/stress.cpp
  mesh/mesh.cpp
  solvers/multigrid/multigrid.cpp
  stepping/newmark.cpp
  mesh/components.cpp
  mesh/partition.cpp
  ranks/halo.cpp
  ranks/communicator.cpp
  reduced/reduced_model.cpp
  solvers/substructure/refinement.cpp
  solvers/relaxation/relaxation.cpp
  reduced/residual_sketch.cpp
  mesh/sampler.cpp
  mesh/location.cpp
  mesh/schedule.cpp
  solvers/iteration/small_matrices.cpp
  solvers/solver.cpp
  solvers/relaxation/stencil_grid.cpp
  solvers/substructure/balancing.cpp
  solvers/substructure/assignment.cpp
  solvers/substructure/interface.cpp
  solvers/substructure/subdomain.cpp
  solvers/substructure/substructures.cpp)
target_link_libraries(voxfit_fem PUBLIC voxfit_kernels Eigen3::Eigen OpenMP::OpenMP_CXX)
target_link_libraries(voxfit_fem PRIVATE ${METIS_LIBRARY})

if(VOXFIT_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI COMPONENTS CXX)
endif()
if(VOXFIT_MPI AND MPI_FOUND)
  message(STATUS "voxfit: building with MPI")
  add_library(voxfit_transport OBJECT ranks/mpi.cpp)
  target_link_libraries(voxfit_transport PRIVATE MPI::MPI_CXX)
  target_link_libraries(voxfit_fem PRIVATE $<LINK_ONLY:MPI::MPI_CXX>)
else()
  message(STATUS "voxfit: building without MPI")
  add_library(voxfit_transport OBJECT ranks/no_mpi.cpp)
endif()
# A target of its own, so that switching MPI compiles one file.
target_include_directories(voxfit_transport PRIVATE ${PROJECT_SOURCE_DIR})
target_sources(voxfit_fem PRIVATE $<TARGET_OBJECTS:voxfit_transport>)
