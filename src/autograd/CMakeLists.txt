plait_add_front(plait_autograd
  engine.cpp
  function.cpp
  node.cpp
  picked.cpp
  tensor.cpp
  views.cpp
  watch.cpp)
