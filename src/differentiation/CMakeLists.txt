plait_add_rare(plait_differentiation functional.cpp gradcheck.cpp)

plait_add_rare(plait_saved_tensors
  backward_hooks.cpp recompute.cpp saved_tensors_hooks.cpp)
