# build/python then holds the package, for PYTHONPATH.
pybind11_add_module(voxfit_python NO_EXTRAS module.cpp)
target_link_libraries(voxfit_python PRIVATE voxfit_library)
target_link_options(voxfit_python PRIVATE LINKER:--exclude-libs,ALL)
# Glue is not hot, and compiles twice as fast this way.
target_compile_options(voxfit_python PRIVATE -O1)
set(package ${PROJECT_BINARY_DIR}/python/voxfit)
set_target_properties(voxfit_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/voxfit voxfit/*.py)
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/voxfit/${source} ${package}/${source} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS voxfit_python DESTINATION voxfit COMPONENT wheel EXCLUDE_FROM_ALL)
  install(TARGETS voxfit DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel EXCLUDE_FROM_ALL)
  install(FILES ${PROJECT_SOURCE_DIR}/schema/case.schema.json DESTINATION voxfit
          COMPONENT wheel EXCLUDE_FROM_ALL)
endif()
