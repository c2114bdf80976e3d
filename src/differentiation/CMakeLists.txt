plait_add_part(plait_differentiation UNITY 0 OPTIONS ${plait_small_code} SOURCES functional.cpp gradcheck.cpp)

plait_add_part(plait_saved_tensors UNITY 0 OPTIONS ${plait_small_code} SOURCES
  backward_hooks.cpp recompute.cpp saved_tensors_hooks.cpp)
