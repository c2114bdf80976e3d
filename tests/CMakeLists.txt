find_package(GTest REQUIRED)

# plait_add_test(name SOURCES ... LIBRARIES ...) builds a GoogleTest program, which CTest runs as one test.
function(plait_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  # The time goes into compiling tests, not into running their own code.
  target_compile_options(${name} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
  # Much of that time, and of clang-tidy's, would go into reading GoogleTest's headers again for each file.
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 9)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()

# plait_test_on_opencl(program one_in [option...]) runs a seeded sample of a program's cases on OpenCL, since PoCL takes
# a second to compile each kernel. `./dev device opencl` runs them all.
function(plait_test_on_opencl program one_in)
  if(TARGET plait_opencl)
    add_test(NAME ${program}_opencl COMMAND ${program} --gtest_brief=1 ${ARGN})
    set_tests_properties(${program}_opencl PROPERTIES ENVIRONMENT "PLAIT_TEST_DEVICE=opencl;PLAIT_TEST_SAMPLE=${one_in}"
                                                      COST ${one_in})
    plait_collect_kernels(${program}_opencl)
  endif()
endfunction()

add_subdirectory(runtime)
add_subdirectory(backends/cpu)
add_subdirectory(backends/gpu)
add_subdirectory(backends/opencl)
add_subdirectory(simd)
add_subdirectory(support)
add_subdirectory(ops)
add_subdirectory(fusion)
add_subdirectory(kernels)
add_subdirectory(autograd)
add_subdirectory(differentiation)
add_subdirectory(func)
add_subdirectory(dlpack)
add_subdirectory(named)
add_subdirectory(nn)
add_subdirectory(io)
add_subdirectory(optim)
add_subdirectory(data)
add_subdirectory(amp)
add_subdirectory(checkpoint)
add_subdirectory(distributed)
add_subdirectory(process)
add_subdirectory(limits)
