include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/plait)

# Each GPU backend installs itself beside the library.
install(TARGETS plait EXPORT plait)
install(DIRECTORY include/plait TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

# Every dependency is private to the shared library, so the exported target is the whole package.
install(EXPORT plait NAMESPACE plait:: FILE plaitConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/plaitConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/plaitConfigVersion.cmake DESTINATION ${package_dir})
