file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER sources EXCLUDE REGEX "/codecs/|/page_text")
add_library(voxfit_library STATIC ${sources})
target_compile_definitions(voxfit_library PUBLIC VOXFIT_VERSION="${PROJECT_VERSION}")
target_include_directories(voxfit_library PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_include_directories(voxfit_library SYSTEM PRIVATE ${NANOFLANN_INCLUDE_DIR})
target_link_libraries(voxfit_library
  PUBLIC voxfit_fem voxfit_ea fmt::fmt
  PRIVATE Boost::headers ${CMAKE_DL_LIBS} ZLIB::ZLIB ${ISAL_LIBRARY} voxfit_codecs voxfit_page
          hdf5_serial nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
# Instantiating Eigen's and JSON's templates takes most of a build and of the lint, so the sources
# that share them are joined. Larger units would be slower again.
function(join_sources group pattern)
  list(FILTER sources INCLUDE REGEX "^(${pattern})")
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  set(${group} ${sources} PARENT_SCOPE)
endfunction()
join_sources(outputs "")
join_sources(models "surface/|specimen/|parameters/|experiment/|base/statistics")
join_sources(scans "correlation/")
join_sources(fits "job/|optimise/|problem/|inference/|diagnostics/|studies/")
join_sources(maps "maps/|homogenisation/")
join_sources(cohorts "cohort/|app/study_|write/study_|write/inp/|write/methods")
join_sources(readers "case/|read/|base/files|experiment/measured_file")
set_target_properties(voxfit_library PROPERTIES UNITY_BUILD_MODE GROUP)
# The hot loops are in kernels/ and fem/, but for those of these few files.
target_compile_options(voxfit_library PRIVATE $<$<CONFIG:Release>:-O1>)
set_source_files_properties(
  experiment/spline.cpp experiment/whitening.cpp inference/correlation.cpp specimen/claims.cpp
  specimen/upright_image.cpp surface/calibration.cpp surface/filter.cpp surface/scan_model.cpp
  write/csv_writer.cpp write/report/blocks.cpp write/report/levels.cpp
  PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3;-fno-math-errno;-fno-trapping-math>")

add_subdirectory(read/images/codecs)

set(page ${CMAKE_CURRENT_BINARY_DIR}/page.html)
file(GLOB page_sources CONFIGURE_DEPENDS write/report/page/*)
add_custom_command(OUTPUT ${page}
  COMMAND ${CMAKE_COMMAND} -DESBUILD=${VOXFIT_ESBUILD} -DPLOTLY=${VOXFIT_PLOTLY} -DPAGE=${page}
          -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/write/report/page -P ${PROJECT_SOURCE_DIR}/cmake/Page.cmake
  DEPENDS ${page_sources} ${VOXFIT_PLOTLY} ${PROJECT_SOURCE_DIR}/cmake/Page.cmake VERBATIM)
# A target of its own, since all sources of a target wait for what is generated for any of them.
add_library(voxfit_page STATIC write/report/page_text.cpp)
target_include_directories(voxfit_page PRIVATE ${PROJECT_SOURCE_DIR})
# ccache cannot see the file that the assembler takes in.
set_target_properties(voxfit_page PROPERTIES CXX_COMPILER_LAUNCHER "")
target_compile_definitions(voxfit_page PRIVATE VOXFIT_PAGE="${page}")
set_source_files_properties(write/report/page_text.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON OBJECT_DEPENDS ${page})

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
