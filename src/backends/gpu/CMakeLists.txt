# All that the GPU backends share. It is built only if one of them, or a test, needs it.
add_library(
  plait_gpu STATIC EXCLUDE_FROM_ALL
  arguments.cpp axes.cpp backend.cpp dialect.cpp disk_cache.cpp encoded.cpp expressions.cpp gather.cpp index_check.cpp
  launcher.cpp library.cpp map.cpp matmul.cpp memory_pool.cpp reduce.cpp region.cpp scan.cpp scatter.cpp sort.cpp
  spoilage.cpp steps.cpp teams.cpp text.cpp traffic.cpp)
target_link_libraries(plait_gpu PUBLIC plait_internal)
