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
