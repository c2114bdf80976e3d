add_executable(bench_plait sides/plait.cpp sides/plait_attention.cpp sides/plait_served.cpp sides/plait_train.cpp)
target_include_directories(bench_plait PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(bench_plait PRIVATE plait::plait)

add_executable(bench_limits sides/limits.cpp)
target_include_directories(bench_limits PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
# For the same SIMD targets as the library.
target_compile_definitions(bench_limits PRIVATE $<TARGET_PROPERTY:plait_cpu,INTERFACE_COMPILE_DEFINITIONS>)
target_link_libraries(bench_limits PRIVATE hwy::hwy Threads::Threads)

# Torch's own CMake package would put the whole environment, with its other fmt and SLEEF, on the search path.
set(PLAIT_PEERS "" CACHE PATH "The conda environment that holds libtorch")
if(EXISTS ${PLAIT_PEERS}/lib/libtorch_cpu.so)
  add_executable(bench_libtorch EXCLUDE_FROM_ALL sides/libtorch.cpp)
  target_include_directories(bench_libtorch SYSTEM PRIVATE ${PLAIT_PEERS}/include)
  target_link_directories(bench_libtorch PRIVATE ${PLAIT_PEERS}/lib)
  target_link_libraries(bench_libtorch PRIVATE torch_cpu c10)
endif()

if(PLAIT_BUILD_TESTS)
  set(smoke -B ${CMAKE_CURRENT_SOURCE_DIR}/smoke.py)
  add_test(NAME bench_smoke COMMAND Python3::Interpreter ${smoke} $<TARGET_FILE:bench_plait>
                                    $<TARGET_FILE:bench_limits>)
  if(PLAIT_BUILD_PYTHON)
    add_test(NAME bench_smoke_python COMMAND ${Python_EXECUTABLE} ${smoke})
    set_tests_properties(bench_smoke_python PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
    if(TARGET plait_mpi)
      plait_test_on_ranks(bench_smoke_ranks 2 ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/sides/ranks.py plait 1 1 4 -)
      set_tests_properties(bench_smoke_ranks PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
    endif()
  endif()
endif()
