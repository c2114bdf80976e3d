find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# The whole package is laid out here, so that it can be imported from the build.
set(package ${CMAKE_CURRENT_BINARY_DIR}/plait)

set(declared src/declared/basic.cpp src/declared/families.cpp src/declared/nn.cpp)
set(diagnostics src/call_sites.cpp src/diagnostics.cpp src/observing.cpp)
nanobind_add_module(plait_python NB_SUPPRESS_WARNINGS NOMINSIZE ${declared} ${diagnostics}
  src/amp.cpp
  src/attributes.cpp
  src/autograd.cpp
  src/casters.cpp
  src/checkpoint.cpp
  src/creation.cpp
  src/define.cpp
  src/devices.cpp
  src/differentiation.cpp
  src/distributed.cpp
  src/dlpack.cpp
  src/dtypes.cpp
  src/errors.cpp
  src/file_objects.cpp
  src/files.cpp
  src/formats.cpp
  src/functional.cpp
  src/gil.cpp
  src/indexing.cpp
  src/layers.cpp
  src/lists.cpp
  src/module.cpp
  src/module_tools.cpp
  src/numpy.cpp
  src/operators.cpp
  src/optim.cpp
  src/order.cpp
  src/pickling.cpp
  src/pointwise.cpp
  src/pooling.cpp
  src/product.cpp
  src/properties.cpp
  src/protocols.cpp
  src/pt_objects.cpp
  src/quantization.cpp
  src/random.cpp
  src/reduction.cpp
  src/search.cpp
  src/selection.cpp
  src/sequences.cpp
  src/shape.cpp
  src/size.cpp
  src/storage.cpp
  src/statistics.cpp
  src/wrapper.cpp
  src/writes.cpp
  src/data.cpp)
target_sources(plait_python PRIVATE src/distributions.cpp)
set_source_files_properties(src/distributions.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                                                             COMPILE_OPTIONS ${plait_small_code})
set_source_files_properties(${declared} src/pointwise.cpp src/sequences.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(src/module_tools.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                            COMPILE_OPTIONS ${plait_small_code})
set_source_files_properties(${diagnostics} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS ${plait_small_code})
set_target_properties(plait_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
                                              UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 8)
# nanobind's own sources are not linted.
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_compile_definitions(plait_python PRIVATE PLAIT_VERSION="${PROJECT_VERSION}" PLAIT_BASIC_OPERATIONS_ONLY)
target_compile_options(plait_python PRIVATE $<$<CONFIG:Release>:-O2>)
target_link_libraries(plait_python PRIVATE plait_objects plait_internal dlpack::dlpack)
plait_export_only(plait_python PyInit__core)
# In the build, the plugins are not beside the module.
set_property(TARGET plait_python APPEND PROPERTY BUILD_RPATH ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
# The newer kind of search path would hide the interpreter's own. Under conda, the module would then load the system's
# older libstdc++ and SLEEF, and every package imported after it would have to make do with those.
target_link_options(plait_python PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--disable-new-dtags>)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} plait/*.py plait/py.typed)
foreach(source IN LISTS sources)
  add_custom_command(OUTPUT ${source} DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${source}
                     COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${source})
  list(APPEND copies ${CMAKE_CURRENT_BINARY_DIR}/${source})
endforeach()

add_custom_command(OUTPUT ${package}/_core/__init__.pyi DEPENDS plait_python ${copies} write_stubs.py
                   COMMAND ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/write_stubs.py ${CMAKE_CURRENT_BINARY_DIR})
add_custom_target(python_package ALL DEPENDS ${package}/_core/__init__.pyi)

# A wheel is this component alone.
if(SKBUILD)
  get_property(plugins GLOBAL PROPERTY PLAIT_PLUGINS)
  install(TARGETS plait_python ${plugins} LIBRARY DESTINATION plait COMPONENT python)
  install(DIRECTORY ${package}/_core DESTINATION plait COMPONENT python)
endif()
