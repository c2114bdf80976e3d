# These look inside the library, so they link its objects instead of the shared library.
plait_add_test(deferral_test SOURCES allocations.cpp blocks_test.cpp direct_test.cpp rules_test.cpp LIBRARIES plait_objects plait_internal)
# GCC objects to the `free` in its `operator delete` wherever it can inline that.
set_source_files_properties(allocations.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
plait_add_test(fusion_test SOURCES passes_test.cpp random_programs_test.cpp reinterpret_test.cpp update_test.cpp
               ../support/environment.cpp ../support/main.cpp LIBRARIES plait_objects plait_internal)
plait_add_test(epilogues_test SOURCES epilogues_test.cpp packed_weights_test.cpp LIBRARIES plait_objects plait_internal)

plait_test_on_opencl(fusion_test 8)
