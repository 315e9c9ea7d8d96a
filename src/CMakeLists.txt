add_library(voxfit_library STATIC
  case/case.cpp
  case/entry.cpp
  commands.cpp
  devices.cpp
  examples/examples.cpp
  examples/specimens.cpp
  fit/enrichment.cpp
  fit/fit.cpp
  fit/polish.cpp
  fit/scout.cpp
  fit/surrogate.cpp
  fit/uncertainty.cpp
  full_model.cpp
  io/files.cpp
  io/image.cpp
  io/result_json.cpp
  io/result_tables.cpp
  io/run_file.cpp
  io/table.cpp
  io/vti.cpp
  memory.cpp
  model/comparison.cpp
  model/measurement.cpp
  model/model.cpp
  model/parameters.cpp
  model/segmentation.cpp
  model/upright_image.cpp
  probes.cpp
  result.cpp
  summary.cpp)
target_compile_definitions(voxfit_library PUBLIC VOXFIT_VERSION="${PROJECT_VERSION}")
target_include_directories(voxfit_library SYSTEM PRIVATE ${ITK_INCLUDE_DIRS})
target_link_libraries(voxfit_library
  PUBLIC voxfit_fem voxfit_ea fmt::fmt
  PRIVATE Boost::headers OpenMP::OpenMP_CXX ZLIB::ZLIB ${DEFLATE_LIBRARY} ${ITK_LIBRARIES}
          hdf5_serial nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
# ITK's headers bring an Eigen of their own.
set_source_files_properties(io/image.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
