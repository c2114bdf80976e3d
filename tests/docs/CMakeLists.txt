find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)

set(environment
  PYTHONPATH=${PROJECT_BINARY_DIR}/python
  CMAKE=${CMAKE_COMMAND}
  CXX=${CMAKE_CXX_COMPILER}
  "CXXFLAGS=${CMAKE_CXX_FLAGS} -I'${PROJECT_SOURCE_DIR}/include'"
  PLAIT_LIBRARY=$<TARGET_LINKER_FILE:plait>
  MPIEXEC=$<$<TARGET_EXISTS:plait_mpi>:${MPIEXEC_EXECUTABLE}>)
add_test(NAME docs COMMAND ${Python_EXECUTABLE} -B -m pytest -q -rs --tb=short ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(docs PROPERTIES ENVIRONMENT "${environment}")
plait_collect_kernels(docs)
