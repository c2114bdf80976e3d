target_sources(plait_cpu PRIVATE cache.cpp)
if(TARGET xbyak::xbyak)
  target_sources(plait_cpu PRIVATE avx2.cpp registers.cpp)
  target_link_libraries(plait_cpu PRIVATE xbyak::xbyak)
  # Xbyak is one large header, and the code that this writes is what has to be fast.
  set_source_files_properties(avx2.cpp TARGET_DIRECTORY plait_cpu PROPERTIES COMPILE_OPTIONS ${plait_small_code})
else()
  target_sources(plait_cpu PRIVATE none.cpp)
endif()
