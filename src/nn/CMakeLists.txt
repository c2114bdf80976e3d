plait_add_rare(plait_sequence_modules
  sequences/embedding_bag.cpp sequences/packed_sequence.cpp sequences/recurrent.cpp sequences/stack.cpp
  sequences/transformer.cpp)

plait_add_rare(plait_modules
  activation_layers.cpp captures.cpp classifiers.cpp clone.cpp layers.cpp load_state.cpp module.cpp
  module_copies.cpp module_state.cpp multihead_attention.cpp quantized_weights.cpp stateless.cpp unpooling.cpp)

plait_add_rare(plait_module_tools
  init.cpp parametrize.cpp utils.cpp weight_norms.cpp)
