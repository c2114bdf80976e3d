# What the tests of the public interface share, `main` included.
add_library(plait_test_support STATIC
  cases.cpp environment.cpp expect.cpp gradients.cpp main.cpp reference.cpp samples.cpp values.cpp)
target_include_directories(plait_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(plait_test_support PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
set_target_properties(plait_test_support PROPERTIES UNITY_BUILD ON)
# A program that has a `main` already leaves this one in the archive.
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(plait_test_support PUBLIC plait::plait GTest::gtest)
