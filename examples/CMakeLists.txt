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

add_executable(convnet_serve convnet_serve.cpp)
target_link_libraries(convnet_serve PRIVATE plait::plait example_dataset cxxopts::cxxopts)

# The demo needs none of these.
find_package(CURL 7.84 QUIET)
find_library(stb_LIBRARY stb)
find_library(exif_LIBRARY exif)
if(CURL_FOUND AND stb_LIBRARY AND exif_LIBRARY)
  add_library(example_hub STATIC download.cpp hub.cpp)
  target_include_directories(example_hub PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(example_hub PUBLIC fmt::fmt PRIVATE CURL::libcurl)
  # For this and its users, the time goes into compiling their libraries' headers, not into running their own code.
  target_compile_options(example_hub PUBLIC -O0)

  add_executable(resnet18 resnet18.cpp)
  target_link_libraries(resnet18 PRIVATE plait::plait example_hub cxxopts::cxxopts nlohmann_json::nlohmann_json
                                         ${stb_LIBRARY} ${exif_LIBRARY})
else()
  message(STATUS "plait: no ResNet-18 example, because libcurl, stb or libexif was not found")
endif()
