# Linking the library's objects lets the linker route their calls of malloc and mmap through the test.
plait_add_test(limits_test SOURCES allocation_test.cpp bounds_test.cpp shortage.cpp
               LIBRARIES plait_objects plait_internal dlpack::dlpack)
target_link_options(limits_test PRIVATE LINKER:--wrap=malloc,--wrap=free,--wrap=mmap,--wrap=munmap)

if(TARGET python_package)
  add_test(NAME python_limits COMMAND ${Python_EXECUTABLE} -B -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(python_limits PROPERTIES ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endif()
