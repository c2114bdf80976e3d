// What a saver that is killed, or is still at work, leaves in its folder.

#include <fcntl.h>
#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <fstream>

#include <plait/factories.hpp>
#include <plait/files.hpp>

#include "backends/gpu/scratch_folder.hpp"

namespace plait::test {
namespace {

/// What the file system is to lack, as it seems to a child process.
enum Lack : std::uint8_t { kNothing, kUnnamedFiles, kUnnamedFilesAndLocks };

bool pretend_to_lack(Lack lack) {
  const std::uint32_t locking = lack == kUnnamedFilesAndLocks ? SECCOMP_RET_ERRNO | ENOLCK : SECCOMP_RET_ALLOW;
  sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_flock, 0, 1),
                         BPF_STMT(BPF_RET | BPF_K, locking),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 3),
                         BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
                         BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_TMPFILE & ~O_DIRECTORY, 0, 1),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EOPNOTSUPP),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog filter{std::size(steps), steps};
  return lack == kNothing ||
         (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

class Temporaries : public testing::Test {
 protected:
  void TearDown() override { kill_saver(); }

  /// Leaves a child stopped in the middle of a save. False if the system cannot pretend.
  bool start_saver(Lack lack) {
    const Tensor values = tensor(std::vector<float>(4000), {.device = Device()});
    saver_ = fork();
    if (saver_ == 0) {
      const rlimit little{1000, 1000};
      std::signal(SIGXFSZ, [](int) { std::raise(SIGSTOP); });
      if (pretend_to_lack(lack) && setrlimit(RLIMIT_FSIZE, &little) == 0) save(values, folder.path() / "theirs.npy");
      _exit(0);
    }
    int status = 0;
    waitpid(saver_, &status, WUNTRACED);
    if (!WIFSTOPPED(status)) saver_ = 0;
    return saver_ != 0;
  }

  void kill_saver() {
    if (saver_ <= 0) return;
    kill(saver_, SIGKILL);
    waitpid(std::exchange(saver_, 0), nullptr, 0);
  }

  void age_all() const {
    for (const auto& file : folder.files()) last_write_time(file, last_write_time(file) - std::chrono::hours(25));
  }

  std::size_t others_after_a_save() const {
    save(zeros({1}, {.device = Device()}), folder.path() / "ours.npy");
    return folder.files().size() - 1;
  }

  gpu::test::ScratchFolder folder;

 private:
  pid_t saver_ = 0;
};

TEST_F(Temporaries, HaveNoNameWhereTheFileSystemAllows) {
  const int probe = open(folder.path().c_str(), O_TMPFILE | O_WRONLY, 0600);
  if (probe < 0) GTEST_SKIP() << "this file system has no O_TMPFILE";
  close(probe);
  ASSERT_TRUE(start_saver(kNothing));
  kill_saver();
  EXPECT_TRUE(folder.files().empty());
}

TEST_F(Temporaries, AreRemovedOnceTheirLocksAreFree) {
  if (!start_saver(kUnnamedFiles)) GTEST_SKIP() << "there is no seccomp";
  EXPECT_EQ(others_after_a_save(), 1);
  kill_saver();
  EXPECT_EQ(others_after_a_save(), 0);
}

TEST_F(Temporaries, WithoutLocksAreKeptWhileTheyAreOpen) {
  if (!start_saver(kUnnamedFilesAndLocks)) GTEST_SKIP() << "there is no seccomp";
  age_all();
  EXPECT_EQ(others_after_a_save(), 1);
  kill_saver();
  EXPECT_EQ(others_after_a_save(), 0);
}

TEST_F(Temporaries, OfOtherHostsAndTheFirstReleaseAreKeptForADay) {
  for (const char* name : {".plait-4194305-0.tmp", ".plait-4194305-7-another-host.1.tmp", ".plait-notes.tmp",
                           ".plait-1-2.tmp.old", ".plait-1-2x.tmp", ".plait-.tmp"})
    std::ofstream(folder.path() / name) << "data";
  EXPECT_EQ(others_after_a_save(), 6);
  age_all();
  EXPECT_EQ(others_after_a_save(), 4);
}

TEST_F(Temporaries, TakeOverTheAccessControlList) {
  // Version 2; the owner and user 1234 may read and write, and the group and others nothing.
  const std::vector<std::uint32_t> list{2, 0x60001, ~0U, 0x60002, 1234, 0x4, ~0U, 0x60010, ~0U, 0x20, ~0U};
  const std::size_t bytes = list.size() * sizeof(list[0]);
  const std::filesystem::path path = folder.path() / "ours.npy";
  others_after_a_save();
  if (setxattr(path.c_str(), "system.posix_acl_access", list.data(), bytes, 0) != 0)
    GTEST_SKIP() << "there are no ACLs";
  others_after_a_save();
  std::vector<std::uint32_t> kept(list.size());
  getxattr(path.c_str(), "system.posix_acl_access", kept.data(), bytes);
  EXPECT_EQ(kept, list);
}

}  // namespace
}  // namespace plait::test
