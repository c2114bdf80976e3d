plait_add_front(plait_primitives
  precision.cpp)

plait_add_front(plait_kernel_calls
  kernels/attention.cpp
  kernels/call.cpp
  kernels/convolution.cpp
  kernels/distance.cpp
  kernels/norm.cpp
  kernels/pool.cpp
  kernels/product.cpp
  kernels/resize.cpp
  kernels/scan.cpp
  kernels/scatter.cpp
  kernels/search.cpp
  kernels/softmax.cpp)
