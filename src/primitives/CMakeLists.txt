plait_add_front(plait_primitives
  precision.cpp)
