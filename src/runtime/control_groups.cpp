#include "runtime/control_groups.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <vector>

namespace plait {
namespace {

bool lists(const std::string& list, const std::string& item) {
  return (',' + list + ',').find(',' + item + ',') != std::string::npos;
}

/// Where the group at `path` can be seen: the top of a mount, and the rest of the path. Version 2 names no controller.
std::pair<std::string, std::string> locate(const std::string& root, const std::string& controller,
                                           const std::string& path) {
  std::ifstream mounts(root + "/proc/self/mountinfo");
  // Each line is as in "40 36 0:36 /a /sys/fs/cgroup/memory rw shared:9 - cgroup none rw,memory", for the group "/a".
  for (std::string line; std::getline(mounts, line);) {
    std::istringstream words(line);
    std::string word, group, top, type, options;
    words >> word >> word >> word >> group >> top;
    while (words >> word && word != "-") continue;
    words >> type >> word >> options;
    if (controller.empty() ? type != "cgroup2" : type != "cgroup" || !lists(options, controller)) continue;
    if (group == "/") group.clear();
    if ((path + '/').starts_with(group + '/')) return {top, path.substr(group.size())};
  }
  return {"/sys/fs/cgroup/" + controller, path};
}

/// The folders of the process's groups and then of those above them, which limit it too. Some may not exist.
std::vector<std::string> group_folders(const std::string& root, const std::string& controller) {
  std::vector<std::string> folders;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is as in "3:cpu,cpuacct:/a/b".
  for (std::string number, controllers, path;
       std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    if (!controllers.empty() && !lists(controllers, controller)) continue;
    auto [top, rest] = locate(root, controllers.empty() ? "" : controller, path);
    top.insert(0, root);
    for (rest += '/'; rest.find('/') != std::string::npos;) {
      rest.resize(rest.rfind('/'));
      folders.push_back(top + rest);
    }
  }
  return folders;
}

/// A group with no limit has "max" in version 2, and -1 in version 1.
Quota quota_of_group(const std::string& folder) {
  int64_t time = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> time >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> time;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  struct stat status {};
  if (time <= 0 || period <= 0 || stat(folder.c_str(), &status) != 0) return {};
  return {static_cast<int>(std::min<int64_t>((time - 1) / period + 1, Quota().processors)), status.st_ino};
}

}  // namespace

Quota processor_quota(const std::string& root) {
  Quota quota;
  // Of two equal quotas, the outer is shared more widely.
  for (const std::string& folder : group_folders(root, "cpu"))
    if (const Quota outer = quota_of_group(folder); outer.processors <= quota.processors) quota = outer;
  return quota;
}

uint64_t memory_limit(const std::string& root) {
  uint64_t limit = std::numeric_limits<uint64_t>::max();
  // A group with no limit has "max" in version 2, and nearly 2^63 in version 1.
  const auto read = [&limit](std::istream&& text) {
    if (uint64_t bytes = 0; text >> bytes) limit = std::min(limit, bytes);
  };
  for (const std::string& folder : group_folders(root, "memory")) {
    for (const char* name : {"/memory.max", "/memory.high", "/memory.limit_in_bytes"})
      read(std::ifstream(folder + name));
    // Version 1 also tells of the groups that a container cannot see.
    std::ifstream statistics(folder + "/memory.stat");
    for (std::string name, value; statistics >> name >> value;)
      if (name == "hierarchical_memory_limit") read(std::istringstream(value));
  }
  return limit;
}

}  // namespace plait
