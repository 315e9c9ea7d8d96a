# The codecs: a small program for each library that decodes images (see ../codec_process.hpp).
set(codecs itk tiff png parosol dicom)
set(itk_sources itk.cpp itk_read.cpp itk_write.cpp text_header.cpp)
set(itk_libraries ${ITK_LIBRARIES})
set(tiff_sources tiff.cpp tiff_description.cpp tiff_page.cpp)
set(tiff_libraries TIFF::TIFF)
set(png_sources png.cpp)
set(png_libraries PNG::PNG)
set(parosol_sources parosol.cpp)
set(parosol_libraries hdf5_serial)
set(dicom_sources dicom_file.cpp dicom_series.cpp)
set(dicom_libraries dicom Eigen3::Eigen)
set(shared_sources bytes channel descriptor flat_array formats palette pixels promise source)
list(TRANSFORM shared_sources REPLACE "(.+)" "../\\1.cpp")
set(includes ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)

# Links the programs in `folder`, and makes the static `library` that holds a copy of each.
# Further arguments are options for the compiler and the linker.
function(add_codecs library folder)
  set(main ${library}_main)
  add_library(${main} STATIC serve.cpp ${shared_sources})
  target_include_directories(${main} PUBLIC ${includes})
  target_link_libraries(${main} PUBLIC fmt::fmt Boost::headers ${ISAL_LIBRARY})
  # The hot loops are here or in other libraries, so -O1 is enough for the rest.
  target_compile_options(${main} PRIVATE -O2 INTERFACE -O1 PUBLIC ${ARGN})
  target_link_options(${main} INTERFACE ${ARGN})

  # Each library compiles its own copy, since a source has the same properties in every target.
  configure_file(built_in.cpp ${library}.cpp COPYONLY)
  set(built_in ${CMAKE_CURRENT_BINARY_DIR}/${library}.cpp)
  add_library(${library} STATIC ${built_in})
  target_include_directories(${library} PRIVATE ${includes})
  if(VOXFIT_BUILT_IN_CODECS)
    target_compile_definitions(${library} PRIVATE VOXFIT_CODEC_FOLDER="${folder}")
  endif()
  # ccache cannot see the files that the assembler takes in.
  set_target_properties(${library} PROPERTIES UNITY_BUILD OFF CXX_COMPILER_LAUNCHER "")

  foreach(codec IN LISTS codecs)
    add_executable(${library}_${codec} ${${codec}_sources})
    target_link_libraries(${library}_${codec} PRIVATE ${main} ${${codec}_libraries})
    set_target_properties(${library}_${codec} PROPERTIES
      OUTPUT_NAME voxfit-${codec} RUNTIME_OUTPUT_DIRECTORY ${folder})
    add_dependencies(${library} ${library}_${codec})
    set_property(SOURCE ${built_in} APPEND PROPERTY OBJECT_DEPENDS ${folder}/voxfit-${codec})
  endforeach()
  target_include_directories(${library}_itk SYSTEM PRIVATE ${ITK_INCLUDE_DIRS})
endfunction()

add_codecs(voxfit_codecs ${PROJECT_BINARY_DIR}/libexec/voxfit)
# Every program carries the codecs, and cannot strip what it carries.
target_link_options(voxfit_codecs_main INTERFACE $<$<CONFIG:Release>:-s>)
# For systems that cannot run the built-in copies. The Debian package takes its dependencies from
# these files too.
list(TRANSFORM codecs PREPEND voxfit_codecs_ OUTPUT_VARIABLE programs)
install(TARGETS ${programs} DESTINATION libexec/voxfit)
# A copy that runs from memory cannot find libraries that lie beside it, as a portable wheel's do.
if(SKBUILD AND NOT VOXFIT_BUILT_IN_CODECS)
  install(TARGETS ${programs} DESTINATION voxfit/libexec/voxfit COMPONENT wheel EXCLUDE_FROM_ALL)
endif()

if(VOXFIT_TESTS)
  add_codecs(sanitized_codecs ${CMAKE_CURRENT_BINARY_DIR}/sanitized
             -O0 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  list(TRANSFORM codecs PREPEND sanitized_codecs_ OUTPUT_VARIABLE programs)
  set_target_properties(sanitized_codecs sanitized_codecs_main ${programs} PROPERTIES
    EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
endif()
