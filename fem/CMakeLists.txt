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
  parts.cpp
  reduced_model.cpp
  relaxation.cpp
  residual_sketch.cpp
  sampler.cpp
  sampling.cpp
  schedule.cpp
  small_matrices.cpp
  solver.cpp
  stencil_grid.cpp)
target_link_libraries(voxfit_fem PUBLIC voxfit_kernels Eigen3::Eigen OpenMP::OpenMP_CXX)
target_link_libraries(voxfit_fem PRIVATE ${METIS_LIBRARY})
