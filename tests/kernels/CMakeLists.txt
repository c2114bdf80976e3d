plait_add_test(kernels_test SOURCES batching_test.cpp hook_test.cpp mapped_images_test.cpp mapped_layers_test.cpp twins_test.cpp
               LIBRARIES plait_objects plait_internal)
target_compile_definitions(kernels_test PRIVATE PLAIT_DESCRIPTORS="${PROJECT_SOURCE_DIR}/src/ir/descriptors")
