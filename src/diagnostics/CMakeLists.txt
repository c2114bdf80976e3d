plait_add_rare(plait_diagnostics
  assert_close.cpp averages.cpp chrome_trace.cpp make_tensor.cpp memory.cpp profile.cpp table.cpp units.cpp)
