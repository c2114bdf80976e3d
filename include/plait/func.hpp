#pragma once

// Function transforms, as in `torch.func`. They nest in any order; docs/transforms.md has examples.

#include <plait/func/flat.hpp>
#include <plait/func/modules.hpp>
#include <plait/func/transforms.hpp>
