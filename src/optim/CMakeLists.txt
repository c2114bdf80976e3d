plait_add_part(plait_optim UNITY 0 OPTIONS ${plait_scalar_code} SOURCES
  adaptive_rules.cpp matrix_rules.cpp optimizer.cpp parameters.cpp rules.cpp standard.cpp step.cpp)

plait_add_rare(plait_optim_tools
  composite_schedulers.cpp cycles.cpp grad_scaler.cpp lbfgs.cpp line_search.cpp lr_scheduler.cpp scheduler_kinds.cpp
  schedules.cpp swa_utils.cpp)
