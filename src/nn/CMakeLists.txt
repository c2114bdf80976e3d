add_library(plait_nn OBJECT
  activation.cpp attention.cpp class_loss.cpp elementwise_loss.cpp linear.cpp normalization.cpp padding.cpp
  utils.cpp)
target_sources(plait_nn PRIVATE convolution.cpp interpolation.cpp pooling.cpp windows.cpp)
target_compile_options(plait_nn PRIVATE $<$<CONFIG:Release>:-O2> -fno-tree-vectorize)
set_target_properties(plait_nn PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(plait_nn PUBLIC plait_internal)
target_link_libraries(plait PRIVATE plait_nn)

add_library(plait_modules OBJECT init.cpp layers.cpp load_state.cpp module.cpp multihead_attention.cpp stateless.cpp)
target_compile_options(plait_modules PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(plait_modules PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(plait_modules PUBLIC plait_internal)
target_link_libraries(plait PRIVATE plait_modules)
