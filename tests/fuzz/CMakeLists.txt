option(PLAIT_FUZZ "Build the fuzzer, which needs Clang and its libFuzzer" OFF)
find_package(GTest REQUIRED)
find_package(ZLIB REQUIRED)

add_library(fuzz_targets OBJECT checkpoint.cpp device.cpp einsum.cpp files.cpp gguf.cpp npy.cpp npz.cpp pt.cpp
            safetensors.cpp target.cpp)
target_include_directories(fuzz_targets PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(fuzz_targets PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
set_target_properties(fuzz_targets PROPERTIES UNITY_BUILD ON)
target_link_libraries(fuzz_targets PUBLIC plait::plait PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
plait_add_test(fuzz_seeds_test SOURCES seeds_test.cpp LIBRARIES fuzz_targets)

add_library(fuzz_entry OBJECT entry.cpp)
target_link_libraries(fuzz_entry PRIVATE fuzz_targets)

if(PLAIT_FUZZ)
  # Only the parsers report their coverage, so the fuzzer spends no time exploring kernels.
  target_compile_options(plait_io PRIVATE -fsanitize=fuzzer-no-link)
  set(parsers backends/registry.cpp ops/contraction.cpp ops/einsum.cpp)
  list(TRANSFORM parsers PREPEND ${PROJECT_SOURCE_DIR}/src/)
  set_property(SOURCE ${parsers} TARGET_DIRECTORY plait_arrays plait_ops
               PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)

  add_executable(fuzz)
  target_link_libraries(fuzz PRIVATE fuzz_entry fuzz_targets)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()
