#pragma once

#define PLAIT_API __attribute__((visibility("default")))
