add_library(plait_internal INTERFACE)
target_include_directories(plait_internal INTERFACE ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
# Contraction would give fused and unfused chains different bits.
target_compile_options(plait_internal INTERFACE -ffp-contract=off -fno-math-errno -fno-semantic-interposition)
# The linker can then drop what nothing calls, such as the internals that only the Python module needs.
target_compile_options(plait_internal INTERFACE -ffunction-sections -fdata-sections)
target_link_libraries(plait_internal INTERFACE fmt::fmt Threads::Threads)

# Every part of the library. The Python module links these too, since it calls internals.
add_library(plait_objects INTERFACE)

# Holds no state, so each GPU backend links a copy of its own.
plait_add_part(plait_base SOURCES core/dtypes.cpp core/layout.cpp core/names.cpp ir/backend.cpp ir/program.cpp
               runtime/signals.cpp LIBRARIES ${CMAKE_DL_LIBS})

plait_add_part(plait_host SOURCES runtime/control_groups.cpp runtime/lasting_memory.cpp runtime/long_work.cpp
               runtime/memory.cpp runtime/own_thread.cpp runtime/packed_weights.cpp runtime/processors.cpp runtime/ranges.cpp
               runtime/spin_lock.cpp runtime/threads.cpp)
set_source_files_properties(runtime/control_groups.cpp PROPERTIES COMPILE_OPTIONS ${plait_small_code})

add_subdirectory(backends/cpu)
add_subdirectory(backends/gpu)
add_subdirectory(backends/cuda)
add_subdirectory(backends/opencl)

# See <plait/tensor.hpp>.
add_compile_definitions(PLAIT_BASIC_OPERATIONS_ONLY)

# The layers that a small call passes through, a folder to a translation unit or two. -fno-builtin keeps their short
# loops from becoming calls of memcpy.
function(plait_add_front name)
  plait_add_part(${name} UNITY 26 OPTIONS ${plait_scalar_code} -fno-builtin LIBRARIES dlpack::dlpack ${CMAKE_DL_LIBS}
                 SOURCES ${ARGN})
endfunction()

# Code that is rarely called, or whose own time is small beside that of the work it sets off, is compiled for size.
function(plait_add_rare name)
  plait_add_part(${name} UNITY 0 OPTIONS ${plait_small_code} SOURCES ${ARGN})
endfunction()

plait_add_front(plait_arrays
  runtime/blocks.cpp runtime/in_turn.cpp runtime/plugins.cpp
  backends/meta.cpp backends/registry.cpp backends/settings.cpp array/batch.cpp array/buffer.cpp
  array/result_order.cpp fusion/defer.cpp fusion/direct.cpp fusion/emit.cpp fusion/emit_nodes.cpp fusion/graph.cpp
  fusion/map.cpp fusion/pass.cpp fusion/pinned.cpp fusion/producer.cpp fusion/product_pass.cpp fusion/reduce.cpp
  fusion/replay.cpp fusion/transfer.cpp fusion/write.cpp)
# What the profiler and anomaly mode run within those layers.
plait_add_part(plait_observers UNITY 0 OPTIONS ${plait_small_code} LIBRARIES ${CMAKE_DL_LIBS} SOURCES
  runtime/call_site.cpp runtime/timeline.cpp fusion/nans.cpp fusion/observation.cpp fusion/timed_pass.cpp
  autograd/anomaly.cpp)
add_subdirectory(autograd)
add_subdirectory(primitives)
add_subdirectory(ops)
add_subdirectory(named)
add_subdirectory(func)
add_subdirectory(differentiation)
add_subdirectory(nn)
add_subdirectory(io)
add_subdirectory(optim)
add_subdirectory(distributed)
add_subdirectory(data)
add_subdirectory(diagnostics)
add_subdirectory(distributions)

add_library(plait)
add_library(plait::plait ALIAS plait)
target_link_libraries(plait PRIVATE $<BUILD_INTERFACE:plait_objects>)
target_include_directories(plait PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(plait PUBLIC cxx_std_20)

# The pool's threads outlive a dlclose, so the file that holds their code must too.
set(never_unload $<$<PLATFORM_ID:Linux>:LINKER:-z,nodelete>)
if(BUILD_SHARED_LIBS)
  set_target_properties(plait PROPERTIES VERSION ${PROJECT_VERSION}
                                         SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  # What is in namespace plait: functions, with any qualifiers, and the vtables and type information of classes.
  plait_export_only(plait _ZN5plait* _ZN[KRO]5plait* _ZNK[RO]5plait* _ZT[VIS]N5plait*)
  # Calls between plait's own functions skip the dynamic linker's table.
  target_link_options(plait PRIVATE ${never_unload} $<$<PLATFORM_ID:Linux>:LINKER:-Bsymbolic-functions,--gc-sections>)
else()
  target_link_options(plait INTERFACE ${never_unload})
  # A program's initialisers, which may make tensors, would run before the archive's. This gives the archive's a priority,
  # and needs machine code to work on.
  if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    target_compile_options(plait_internal INTERFACE -fno-lto)
    add_custom_command(TARGET plait POST_BUILD
                       COMMAND ${CMAKE_OBJCOPY} --rename-section .init_array=.init_array.00101 $<TARGET_FILE:plait>)
  endif()
endif()
