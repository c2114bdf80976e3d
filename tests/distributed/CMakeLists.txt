plait_add_test(distributed_test SOURCES collectives_test.cpp data_parallel_test.cpp sampler_test.cpp LIBRARIES plait_test_support)
if(NOT TARGET plait_mpi)
  return()
endif()
add_dependencies(distributed_test plait_mpi)
find_package(MPI 3.0 REQUIRED COMPONENTS CXX)

# It counts what is handed to MPI, by standing in for one of its functions.
add_executable(overlap_test overlap_test.cpp)
target_include_directories(overlap_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(overlap_test PRIVATE plait::plait MPI::MPI_CXX GTest::gtest_main)
set_target_properties(overlap_test PROPERTIES ENABLE_EXPORTS ON)
add_dependencies(overlap_test plait_mpi)

# plait_test_on_ranks(name ranks COMMAND ...) runs a command under the launcher. `./dev` sets what Open MPI needs in a
# container.
function(plait_test_on_ranks name ranks)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${ARGN})
  # Open MPI leaves memory unfreed, from modules that it has unloaded by the time LeakSanitizer looks.
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 ENVIRONMENT_MODIFICATION LSAN_OPTIONS=set:detect_leaks=0)
endfunction()

foreach(ranks IN ITEMS 2 3)
  plait_test_on_ranks(distributed_test_${ranks} ${ranks} $<TARGET_FILE:distributed_test> --gtest_brief=1)
endforeach()
set_tests_properties(distributed_test_3 PROPERTIES ENVIRONMENT PLAIT_FUSION=0)
plait_test_on_ranks(overlap_test 2 $<TARGET_FILE:overlap_test> --gtest_brief=1)
if(TARGET plait_opencl)
  plait_test_on_ranks(distributed_test_opencl 2 $<TARGET_FILE:distributed_test> --gtest_brief=1 --gtest_filter=*Device*)
  set_tests_properties(distributed_test_opencl PROPERTIES ENVIRONMENT PLAIT_TEST_DEVICE=opencl)
endif()

if(PLAIT_BUILD_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
  add_test(NAME distributed_jobs COMMAND ${Python_EXECUTABLE} -B -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/test_jobs.py)
  set_tests_properties(distributed_jobs PROPERTIES ENVIRONMENT
    "PYTHONPATH=${PROJECT_BINARY_DIR}/python;PLAIT_BIN=${PROJECT_BINARY_DIR}/bin;MPIEXEC=${MPIEXEC_EXECUTABLE}")
endif()
