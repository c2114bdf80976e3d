include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/plait)

get_property(plugins GLOBAL PROPERTY PLAIT_PLUGINS)
install(TARGETS plait EXPORT plait INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS ${plugins} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY include/plait TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/plait)

# The shared library keeps its dependencies to itself. Whoever links the archive must link them too.
set(pc_requires "")
set(pc_libs "-lplait")
if(NOT BUILD_SHARED_LIBS)
  foreach(dependency IN ITEMS fmt::fmt hwy::hwy Sleef::sleef libzip zlib::zip ZLIB::ZLIB Threads::Threads)
    get_target_property(is_installed ${dependency} IMPORTED)
    if(NOT is_installed)
      message(FATAL_ERROR "A static plait can be installed only if ${dependency} is. Install that, or set PLAIT_INSTALL=OFF.")
    endif()
    target_link_libraries(plait PRIVATE $<INSTALL_INTERFACE:${dependency}>)
  endforeach()
  target_link_libraries(plait PRIVATE ${CMAKE_DL_LIBS})
  install(FILES cmake/Import.cmake DESTINATION ${package_dir})
  set(pc_requires "fmt libhwy sleef libzip")
  if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    string(APPEND pc_libs " -pthread -ldl -Wl,-z,nodelete")
  endif()
endif()

install(EXPORT plait NAMESPACE plait:: FILE plaitTargets.cmake DESTINATION ${package_dir})
configure_file(cmake/plaitConfig.cmake.in package/plaitConfig.cmake @ONLY)
write_basic_package_version_file(package/plaitConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/plaitConfig.cmake ${PROJECT_BINARY_DIR}/package/plaitConfigVersion.cmake
        DESTINATION ${package_dir})

# Its paths are relative to the file, so that the prefix can be moved.
file(RELATIVE_PATH pc_includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/plait.pc.in package/plait.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/plait.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
