find_package(GTest REQUIRED)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER sources EXCLUDE REGEX "^fixtures/")
add_executable(voxfit-tests ${sources})
# The tests' own code is not hot, and compiles twice as fast this way.
target_compile_options(voxfit-tests PRIVATE -O1)
target_link_libraries(voxfit-tests PRIVATE
  voxfit_library GTest::gmock GTest::gtest_main Boost::headers hdf5_serial nlohmann_json::nlohmann_json)
add_dependencies(voxfit-tests voxfit)

include(GoogleTest)
gtest_discover_tests(voxfit-tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES TIMEOUT 600)

# A program written against release 1 must compile with today's headers, and must run with today's
# library where it was compiled with its own.
set(recompiled_headers ${PROJECT_SOURCE_DIR}/include)
set(relinked_headers fixtures/release-1/include)
foreach(way IN ITEMS recompiled relinked)
  add_executable(release-1-${way} fixtures/release-1/user.cpp)
  target_include_directories(release-1-${way} PRIVATE ${${way}_headers})
  target_compile_options(release-1-${way} PRIVATE -O0)
  target_link_libraries(release-1-${way} PRIVATE voxfit_shared)
  # A fixture never changes, so the lint must not ask it to.
  set_target_properties(release-1-${way} PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF)
  add_test(NAME Release1.${way} COMMAND release-1-${way} ${CMAKE_CURRENT_BINARY_DIR}/${way})
endforeach()

if(VOXFIT_MPI AND MPIEXEC_EXECUTABLE)
  foreach(ranks RANGE 1 4)
    add_test(NAME OnRanks.${ranks}
             COMMAND ${MPIEXEC_EXECUTABLE} --allow-run-as-root --oversubscribe -n ${ranks}
                     $<TARGET_FILE:voxfit-tests> --gtest_filter=OnRanks.* --gtest_brief)
    set_tests_properties(OnRanks.${ranks} PROPERTIES
      PROCESSORS ${ranks} TIMEOUT 600 ENVIRONMENT OMP_NUM_THREADS=1)
  endforeach()
endif()

if(VOXFIT_PYTHON)
  file(GLOB files CONFIGURE_DEPENDS python/test_*.py)
  foreach(file IN LISTS files)
    string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" topic ${file})
    add_test(NAME Python.${topic} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
             COMMAND Python::Interpreter -B -m pytest tests/python/test_${topic}.py)
    set_tests_properties(Python.${topic} PROPERTIES TIMEOUT 900 ENVIRONMENT
      "PYTHONPATH=${PROJECT_BINARY_DIR}/python;VOXFIT_PROGRAM=$<TARGET_FILE:voxfit>")
  endforeach()
endif()
