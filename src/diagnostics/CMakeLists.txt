plait_add_part(plait_diagnostics UNITY 0 OPTIONS ${plait_small_code} SOURCES
  assert_close.cpp averages.cpp chrome_trace.cpp make_tensor.cpp memory.cpp profile.cpp table.cpp units.cpp)
