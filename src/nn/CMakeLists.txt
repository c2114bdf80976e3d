plait_add_part(plait_nn UNITY 0 OPTIONS ${plait_scalar_code} SOURCES
  activation.cpp attention.cpp class_loss.cpp elementwise_loss.cpp linear.cpp normalization.cpp utils.cpp)

plait_add_part(plait_modules UNITY 0 OPTIONS $<$<CONFIG:Release>:-O1> SOURCES
  captures.cpp clone.cpp init.cpp layers.cpp load_state.cpp module.cpp module_copies.cpp module_state.cpp
  multihead_attention.cpp stateless.cpp)
