add_library(voxfit_library STATIC
  case/case.cpp
  case/entry.cpp
  case/image_section.cpp
  case/load_section.cpp
  case/material_section.cpp
  case/measured_section.cpp
  case/time_section.cpp
  commands.cpp
  devices.cpp
  examples/examples.cpp
  examples/specimens.cpp
  fit/correlation.cpp
  fit/coverage.cpp
  fit/enrichment.cpp
  fit/evidence.cpp
  fit/fit.cpp
  fit/front.cpp
  fit/full_batch.cpp
  fit/halves.cpp
  fit/polish.cpp
  fit/posterior.cpp
  fit/reduced_batch.cpp
  fit/scout.cpp
  fit/search.cpp
  fit/support_fit.cpp
  fit/surrogate.cpp
  fit/uncertainty.cpp
  full_model.cpp
  io/files.cpp
  io/image.cpp
  io/images/dicom.cpp
  io/images/folder.cpp
  io/images/itk_image.cpp
  io/images/parosol.cpp
  io/images/pixels.cpp
  io/images/tiff.cpp
  io/measured.cpp
  io/presets.cpp
  io/result_json.cpp
  io/result_tables.cpp
  io/run_file.cpp
  io/table.cpp
  io/time_series.cpp
  io/vti.cpp
  job/checkpoint.cpp
  job/dealer.cpp
  job/journal.cpp
  job/ranks.cpp
  memory.cpp
  model/comparison.cpp
  model/measured_supports.cpp
  model/measurement.cpp
  model/mix_ups.cpp
  model/model.cpp
  model/parameters.cpp
  model/phases.cpp
  model/placement.cpp
  model/segmentation.cpp
  model/spline.cpp
  model/upright_image.cpp
  probes.cpp
  result.cpp
  run.cpp
  self_check.cpp
  specimen_measures.cpp
  statistics.cpp
  summary.cpp
  sweep/design.cpp
  sweep/indices.cpp
  sweep/sweep.cpp)
target_compile_definitions(voxfit_library PUBLIC VOXFIT_VERSION="${PROJECT_VERSION}")
target_include_directories(voxfit_library SYSTEM PRIVATE ${ITK_INCLUDE_DIRS})
target_link_libraries(voxfit_library
  PUBLIC voxfit_fem voxfit_ea fmt::fmt
  PRIVATE Boost::headers OpenMP::OpenMP_CXX ZLIB::ZLIB ${DEFLATE_LIBRARY} ${ITK_LIBRARIES}
          TIFF::TIFF dicom hdf5_serial nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
# ITK's headers bring an Eigen of their own.
set_source_files_properties(io/images/itk_image.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
