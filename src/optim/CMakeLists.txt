plait_add_part(plait_optim UNITY 0 OPTIONS ${plait_scalar_code} SOURCES
  grad_scaler.cpp lr_scheduler.cpp optimizer.cpp parameters.cpp rules.cpp scheduler_kinds.cpp schedules.cpp standard.cpp)
