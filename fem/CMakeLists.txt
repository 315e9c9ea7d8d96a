add_library(voxfit_fem STATIC
  batch_multigrid.cpp
  batch_solver.cpp
  boundary.cpp
  coarsening.cpp
  conjugate_gradients.cpp
  direct/block_matrix.cpp
  direct/cholesky.cpp
  direct/ordering.cpp
  direct/skyline.cpp
  free_motions.cpp
  hierarchy.cpp
  loading.cpp
  mesh.cpp
  multigrid.cpp
  newmark.cpp
  parts.cpp
  pieces.cpp
  ranks/halo.cpp
  ranks/team.cpp
  reduced_model.cpp
  refinement.cpp
  relaxation.cpp
  residual_sketch.cpp
  sampler.cpp
  sampling.cpp
  schedule.cpp
  small_matrices.cpp
  solver.cpp
  stencil_grid.cpp
  substructure/balancing.cpp
  substructure/crew.cpp
  substructure/interface.cpp
  substructure/subdomain.cpp
  substructure/substructures.cpp)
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
