add_library(plait_internal INTERFACE)
target_include_directories(plait_internal INTERFACE ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
# Contraction would give fused and unfused chains different bits.
target_compile_options(plait_internal INTERFACE -ffp-contract=off -fno-math-errno -fno-semantic-interposition)
target_link_libraries(plait_internal INTERFACE fmt::fmt Threads::Threads)

# Holds no state, so each GPU backend links a copy of its own.
add_library(plait_base OBJECT core/dtypes.cpp core/layout.cpp core/names.cpp kernel/program.cpp)
target_link_libraries(plait_base PUBLIC plait_internal)

add_subdirectory(backends/cpu)
add_subdirectory(backends/gpu)

add_library(plait_front OBJECT
  core/long_work.cpp backends/registry.cpp backends/settings.cpp
  fusion/buffer.cpp fusion/emit.cpp fusion/graph.cpp fusion/map.cpp fusion/pass.cpp fusion/primitives.cpp
  fusion/reduce.cpp fusion/result_order.cpp fusion/write.cpp
  autograd/engine.cpp autograd/function.cpp autograd/node.cpp autograd/tensor.cpp autograd/views.cpp autograd/watch.cpp)
add_subdirectory(ops)
target_sources(plait_front PRIVATE fusion/attention.cpp fusion/normalize.cpp)
target_sources(plait_front PRIVATE fusion/convolution.cpp fusion/affine.cpp)
target_sources(plait_front PRIVATE fusion/search.cpp)
target_sources(plait_front PRIVATE core/blocks.cpp core/in_turn.cpp fusion/direct.cpp)
# Loops here run over a handful of dimensions. Vectorising them, or turning them into calls of memcpy, only slows them.
target_compile_options(plait_front PRIVATE $<$<CONFIG:Release>:-O2> -fno-tree-vectorize -fno-builtin)
# These files are small beside the headers that they share.
set_target_properties(plait_front PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 14)
target_link_libraries(plait_front PUBLIC plait_internal ${CMAKE_DL_LIBS} PRIVATE dlpack::dlpack)

add_library(plait_named OBJECT
  named/arithmetic.cpp named/contraction.cpp named/creation.cpp named/extents.cpp named/host.cpp named/layout.cpp
  named/print.cpp named/reduction.cpp named/selection.cpp named/shape.cpp)
target_compile_options(plait_named PRIVATE $<$<CONFIG:Release>:-O2> -fno-tree-vectorize)
set_target_properties(plait_named PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(plait_named PUBLIC plait_internal)

add_library(plait SHARED)
add_library(plait::plait ALIAS plait)
target_link_libraries(plait PRIVATE plait_base plait_cpu plait_front plait_named)
target_include_directories(plait PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(plait PUBLIC cxx_std_20)
set_target_properties(plait PROPERTIES VERSION ${PROJECT_VERSION}
                                       SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
# Calls between plait's own functions skip the dynamic linker's table.
target_link_options(plait PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:-Bsymbolic-functions>)

add_subdirectory(differentiation)
add_subdirectory(nn)
add_subdirectory(io)
add_subdirectory(optim)
add_subdirectory(distributed)
