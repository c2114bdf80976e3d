#include <gtest/gtest.h>

#include <plait/runtime.hpp>

#include "support/environment.hpp"

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  plait::set_default_device(plait::test::test_device());
  return RUN_ALL_TESTS();
}
