find_package(cxxopts REQUIRED)
find_package(ZLIB REQUIRED)

add_executable(fit_line fit_line.cpp)
target_link_libraries(fit_line PRIVATE plait::plait)

add_executable(attention attention.cpp)
target_link_libraries(attention PRIVATE plait::plait)

add_library(example_dataset STATIC dataset.cpp)
target_include_directories(example_dataset PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(example_dataset PUBLIC fmt::fmt ZLIB::ZLIB)

add_executable(fashion_mnist fashion_mnist.cpp)
target_link_libraries(fashion_mnist PRIVATE plait::plait example_dataset cxxopts::cxxopts)
