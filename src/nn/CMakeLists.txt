plait_add_part(plait_sequence_modules UNITY 0 OPTIONS ${plait_small_code} SOURCES
  sequences/embedding_bag.cpp sequences/packed_sequence.cpp sequences/recurrent.cpp sequences/stack.cpp
  sequences/transformer.cpp)

plait_add_part(plait_modules UNITY 0 OPTIONS ${plait_small_code} SOURCES
  activation_layers.cpp captures.cpp classifiers.cpp clone.cpp layers.cpp load_state.cpp module.cpp
  module_copies.cpp module_state.cpp multihead_attention.cpp stateless.cpp unpooling.cpp)

plait_add_part(plait_module_tools UNITY 0 OPTIONS ${plait_small_code} SOURCES
  init.cpp parametrize.cpp utils.cpp weight_norms.cpp)
