add_subdirectory(io/images/codecs)

add_library(voxfit_library STATIC
  case/case.cpp
  case/entry.cpp
  case/image_section.cpp
  case/load_section.cpp
  case/material_section.cpp
  case/measured_section.cpp
  case/time_section.cpp
  check.cpp
  commands.cpp
  devices.cpp
  examples/as_saved.cpp
  examples/examples.cpp
  examples/specimens.cpp
  fields.cpp
  fit/correlation.cpp
  fit/coverage.cpp
  fit/enrichment.cpp
  fit/evidence.cpp
  fit/fit.cpp
  fit/front.cpp
  fit/full_batch.cpp
  fit/halves.cpp
  fit/landscape.cpp
  fit/misfit_checks.cpp
  fit/polish.cpp
  fit/posterior.cpp
  fit/reduced_batch.cpp
  fit/rivals.cpp
  fit/scout.cpp
  fit/search.cpp
  fit/support_fit.cpp
  fit/surrogate.cpp
  fit/uncertainty.cpp
  full_model.cpp
  io/csv_writer.cpp
  io/files.cpp
  io/image.cpp
  io/images/channel.cpp
  io/images/child_process.cpp
  io/images/codec_process.cpp
  io/images/folder.cpp
  io/images/formats.cpp
  io/images/pixels.cpp
  io/measured.cpp
  io/number_reader.cpp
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
  model/claims.cpp
  model/comparison.cpp
  model/doubts.cpp
  model/measured_supports.cpp
  model/measurement.cpp
  model/mix_ups.cpp
  model/model.cpp
  model/outline.cpp
  model/parameters.cpp
  model/phases.cpp
  model/placement.cpp
  model/segmentation.cpp
  model/spline.cpp
  model/upright_image.cpp
  outcome.cpp
  probes.cpp
  reduced_model.cpp
  report/agreement.cpp
  report/curves.cpp
  report/page_text.cpp
  report/portrait.cpp
  report/report.cpp
  report/slices.cpp
  report/specimen.cpp
  request.cpp
  result.cpp
  run.cpp
  self_check.cpp
  specimen_measures.cpp
  statistics.cpp
  summary.cpp
  sweep/basis.cpp
  sweep/design.cpp
  sweep/indices.cpp
  sweep/sweep.cpp)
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
list(FILTER readers INCLUDE REGEX "^(case/|io/(files|image|measured|number_reader|presets|table))")
set_source_files_properties(${readers} PROPERTIES UNITY_GROUP readers)
list(FILTER sources INCLUDE REGEX "^(fit/|model/|sweep/|job/ranks|reduced_model|statistics)")
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP fit)
list(FILTER sources INCLUDE REGEX "^(model/|statistics)")
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP model)
set_target_properties(voxfit_library PROPERTIES UNITY_BUILD_MODE GROUP)

set(page ${CMAKE_CURRENT_BINARY_DIR}/page.html)
file(GLOB page_sources CONFIGURE_DEPENDS report/page/*)
add_custom_command(OUTPUT ${page}
  COMMAND ${CMAKE_COMMAND} -DESBUILD=${VOXFIT_ESBUILD} -DPLOTLY=${VOXFIT_PLOTLY} -DPAGE=${page}
          -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/report/page -P ${PROJECT_SOURCE_DIR}/cmake/Page.cmake
  DEPENDS ${page_sources} ${VOXFIT_PLOTLY} ${PROJECT_SOURCE_DIR}/cmake/Page.cmake VERBATIM)
set_source_files_properties(report/page_text.cpp PROPERTIES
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
