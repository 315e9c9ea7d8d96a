add_subdirectory(read/images/codecs)

add_library(voxfit_library STATIC
  case/case.cpp
  case/entry.cpp
  case/image_section.cpp
  case/load_section.cpp
  case/material_section.cpp
  case/measured_section.cpp
  case/time_section.cpp
  app/check.cpp
  app/commands.cpp
  app/devices.cpp
  examples/as_saved.cpp
  examples/examples.cpp
  examples/specimens.cpp
  write/fields.cpp
  inference/correlation.cpp
  problem/training.cpp
  problem/enrichment.cpp
  problem/residuals.cpp
  studies/fit.cpp
  inference/front.cpp
  problem/full_batch.cpp
  inference/halves.cpp
  inference/landscape.cpp
  diagnostics/misfit_checks.cpp
  optimise/polish.cpp
  inference/posterior.cpp
  problem/reduced_batch.cpp
  inference/rivals.cpp
  optimise/basins.cpp
  optimise/search.cpp
  problem/support_fit.cpp
  problem/reduced_problem.cpp
  inference/covariance.cpp
  problem/full_problem.cpp
  write/csv_writer.cpp
  base/files.cpp
  read/images/image.cpp
  read/images/channel.cpp
  read/images/child_process.cpp
  read/images/codec_process.cpp
  read/images/folder.cpp
  read/images/formats.cpp
  read/images/pixels.cpp
  experiment/measured_file.cpp
  read/tables/number_reader.cpp
  read/tables/presets.cpp
  write/result_json.cpp
  write/result_tables.cpp
  write/run_file.cpp
  read/tables/table.cpp
  write/time_series.cpp
  write/vti.cpp
  app/checkpoint.cpp
  job/scheduler.cpp
  job/journal.cpp
  job/ranks.cpp
  app/memory.cpp
  specimen/claims.cpp
  experiment/observation.cpp
  diagnostics/experiment_checks.cpp
  experiment/measured_supports.cpp
  experiment/measurement.cpp
  diagnostics/mix_ups.cpp
  problem/problem.cpp
  specimen/outline.cpp
  parameters/parameters.cpp
  specimen/phases.cpp
  experiment/placement.cpp
  specimen/segmentation.cpp
  experiment/spline.cpp
  specimen/upright_image.cpp
  app/outcome.cpp
  experiment/probes.cpp
  app/reduced_model.cpp
  write/report/agreement.cpp
  write/report/curves.cpp
  write/report/page_text.cpp
  write/report/views.cpp
  write/report/report.cpp
  write/report/slices.cpp
  write/report/specimen.cpp
  app/request.cpp
  studies/result.cpp
  app/run.cpp
  app/self_check.cpp
  experiment/specimen_measures.cpp
  base/statistics.cpp
  write/summary.cpp
  studies/basis.cpp
  studies/design.cpp
  inference/indices.cpp
  studies/sweep.cpp)
target_compile_definitions(voxfit_library PUBLIC VOXFIT_VERSION="${PROJECT_VERSION}")
target_include_directories(voxfit_library PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(voxfit_library
  PUBLIC voxfit_fem voxfit_ea fmt::fmt
  PRIVATE Boost::headers OpenMP::OpenMP_CXX ZLIB::ZLIB ${DEFLATE_LIBRARY} voxfit_codecs
          hdf5_serial nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
# Instantiating Eigen's and JSON's templates takes most of a build and of the lint, so the sources
# that share them are joined.
get_target_property(sources voxfit_library SOURCES)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP files)
set(readers ${sources})
list(FILTER readers INCLUDE REGEX "^(case/|read/|base/files|experiment/measured_file)")
set_source_files_properties(${readers} PROPERTIES UNITY_GROUP readers)
list(FILTER sources INCLUDE REGEX "^(optimise|problem|inference|studies|specimen|experiment|parameters|diagnostics)/")
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP fit)
list(FILTER sources INCLUDE REGEX "^(specimen|experiment|parameters|diagnostics)/")
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP model)
set_target_properties(voxfit_library PROPERTIES UNITY_BUILD_MODE GROUP)

set(page ${CMAKE_CURRENT_BINARY_DIR}/page.html)
file(GLOB page_sources CONFIGURE_DEPENDS write/report/page/*)
add_custom_command(OUTPUT ${page}
  COMMAND ${CMAKE_COMMAND} -DESBUILD=${VOXFIT_ESBUILD} -DPLOTLY=${VOXFIT_PLOTLY} -DPAGE=${page}
          -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/write/report/page -P ${PROJECT_SOURCE_DIR}/cmake/Page.cmake
  DEPENDS ${page_sources} ${VOXFIT_PLOTLY} ${PROJECT_SOURCE_DIR}/cmake/Page.cmake VERBATIM)
set_source_files_properties(write/report/page_text.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON OBJECT_DEPENDS ${page} COMPILE_DEFINITIONS VOXFIT_PAGE="${page}")

# What other C++ programs link. It shows them only what include/ declares.
add_library(voxfit_shared SHARED $<TARGET_OBJECTS:voxfit_library>)
target_link_libraries(voxfit_shared PRIVATE voxfit_library)
target_link_options(voxfit_shared PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
target_include_directories(voxfit_shared INTERFACE $<INSTALL_INTERFACE:include>)
target_compile_features(voxfit_shared INTERFACE cxx_std_20)
set_target_properties(voxfit_shared PROPERTIES
  OUTPUT_NAME voxfit EXPORT_NAME voxfit LINKER_LANGUAGE CXX UNITY_BUILD OFF
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# The program with its readers under the sanitizers: they meet what users bring, and compile in a
# tenth of the time of the whole. The linker takes these objects before the library's own.
if(VOXFIT_TESTS)
  add_executable(voxfit-sanitized EXCLUDE_FROM_ALL ${readers} ${PROJECT_SOURCE_DIR}/apps/main.cpp)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(voxfit-sanitized PRIVATE -O0 -g1 ${sanitizers})
  target_link_options(voxfit-sanitized PRIVATE ${sanitizers})
  # Eigen would otherwise allocate in one way here, and free in another there.
  target_compile_definitions(voxfit-sanitized PRIVATE EIGEN_MALLOC_ALREADY_ALIGNED=1)
  target_link_libraries(voxfit-sanitized PRIVATE
    sanitized_codecs voxfit_library CLI11::CLI11 tomlplusplus::tomlplusplus)
  set_target_properties(voxfit-sanitized PROPERTIES UNITY_BUILD_MODE GROUP EXPORT_COMPILE_COMMANDS OFF)
endif()
