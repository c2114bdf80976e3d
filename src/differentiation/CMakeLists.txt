plait_add_part(plait_differentiation UNITY 0 OPTIONS ${plait_small_code} SOURCES functional.cpp gradcheck.cpp)
