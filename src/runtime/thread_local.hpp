#pragma once

#include <cstdlib>  // defines __GLIBC__

// On x86 a shared library reaches its thread-local variables through a call, and a view would spend a sixth of its time
// on that. This attribute has glibc put them at a fixed place instead. All of the library's then come out of a reserve
// of about 1.6 KB, which everything that a process loads late has to share: none may be larger than a few words.
#if defined(__GLIBC__) && defined(__x86_64__)
#define PLAIT_QUICK_THREAD_LOCAL [[gnu::tls_model("initial-exec")]]
#else
#define PLAIT_QUICK_THREAD_LOCAL
#endif
