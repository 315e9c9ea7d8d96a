find_package(GTest REQUIRED)
add_executable(voxfit-tests
  apps/command_line_test.cpp
  apps/jobs_test.cpp
  apps/mpirun_test.cpp
  apps/specimens_test.cpp
  apps/time_history_test.cpp
  ea/chains_test.cpp
  ea/population_test.cpp
  fem/batch_solver_test.cpp
  fem/elimination_test.cpp
  fem/hierarchy_test.cpp
  fem/iterations_test.cpp
  fem/mesh_test.cpp
  fem/newmark_test.cpp
  fem/ranks_test.cpp
  fem/solver_test.cpp
  kernels/launch_test.cpp
  src/adjoint_test.cpp
  src/bone_test.cpp
  src/case_test.cpp
  src/fit_test.cpp
  src/honesty_test.cpp
  src/image_test.cpp
  src/job_test.cpp
  src/measurement_test.cpp
  src/model_test.cpp
  src/polite_reading_test.cpp
  src/properties_test.cpp
  src/scan_formats_test.cpp
  src/search_test.cpp
  src/sweep_test.cpp
  src/table_test.cpp
  support/assembled.cpp
  support/blocks.cpp
  support/cases.cpp
  support/checking_device.cpp
  support/formats.cpp
  support/on_device.cpp
  support/problems.cpp
  support/program.cpp)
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
  foreach(topic IN ITEMS bad_input compatibility faults formats fuzz habits hard_fits hard_models
                         headers manual outputs package report schema set_ups work)
    add_test(NAME Python.${topic} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
             COMMAND Python::Interpreter -B -m pytest tests/python/test_${topic}.py)
    set_tests_properties(Python.${topic} PROPERTIES TIMEOUT 900 ENVIRONMENT
      "PYTHONPATH=${PROJECT_BINARY_DIR}/python;VOXFIT_PROGRAM=$<TARGET_FILE:voxfit>")
  endforeach()
endif()
