#include "hub.hpp"

#include <fmt/format.h>
#include <strings.h>
#include <sys/file.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <sstream>
#include <stdexcept>

#include "download.hpp"

namespace hub {
namespace {

namespace fs = std::filesystem;

std::string setting(const char* name, const std::string& otherwise = "") {
  const char* value = std::getenv(name);
  return value != nullptr && *value != 0 ? value : otherwise;
}

fs::path path_setting(const char* name, const fs::path& otherwise) {
  const std::string value = setting(name, otherwise);
  return (value + '/').starts_with("~/") ? setting("HOME", ".") + value.substr(1) : value;
}

bool is_true(const std::string& value) {
  const auto is_it = [&](const char* word) { return strcasecmp(value.c_str(), word) == 0; };
  return std::ranges::any_of(std::initializer_list<const char*>{"1", "on", "yes", "true"}, is_it);
}

std::string first_word(std::istream&& text) {
  std::string word;
  text >> word;
  return word;
}

fs::path user_cache() { return path_setting("XDG_CACHE_HOME", "~/.cache"); }
fs::path home() { return path_setting("HF_HOME", user_cache() / "huggingface"); }
fs::path cache() { return path_setting("HF_HUB_CACHE", path_setting("HUGGINGFACE_HUB_CACHE", home() / "hub")); }

std::string token() {
  if (is_true(setting("HF_HUB_DISABLE_IMPLICIT_TOKEN"))) return "";
  const std::string given = first_word(std::istringstream(setting("HF_TOKEN", setting("HUGGING_FACE_HUB_TOKEN"))));
  return !given.empty() ? given : first_word(std::ifstream(path_setting("HF_TOKEN_PATH", home() / "token")));
}

std::string url_of(const std::string& model, const std::string& name) {
  std::string endpoint = setting("HF_ENDPOINT", "https://huggingface.co");
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  return fmt::format("{}/{}/resolve/main/{}", endpoint, model, name);
}

bool is_commit(const std::string& text) {
  return text.size() == 40 && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

/// A model's folder in the cache, which has the files of each commit, and names the newest commit.
class Repository {
 public:
  explicit Repository(const fs::path& model)
      : folder_(cache() / fmt::format("models--{}--{}", model.parent_path().string(), model.filename().string())) {}

  fs::path file(const std::string& name) const { return folder_ / "snapshots" / commit() / name; }

  /// Held by whoever writes drafts. So they can have fixed names, and those of a killed process are not left for ever.
  [[nodiscard]] std::shared_ptr<std::FILE> lock() const {
    const fs::path path = cache() / ".locks" / folder_.filename() / "drafts.lock";
    fs::create_directories(path.parent_path());
    fs::create_directories(folder_ / "blobs");
    std::FILE* file = std::fopen(path.c_str(), "a");
    if (file == nullptr) throw std::runtime_error("cannot write " + path.string());
    flock(fileno(file), LOCK_EX);
    return {file, [](std::FILE* held) { std::fclose(held); }};
  }

  /// It keeps the extension, by which a reader may go.
  fs::path draft(const std::string& name) const { return folder_ / "blobs" / ("incomplete." + name); }

  void publish(const std::string& name, const std::string& new_commit) const {
    // A mirror may name none.
    const std::string chosen = is_commit(new_commit) ? new_commit : commit();
    fs::create_directories(folder_ / "snapshots" / chosen);
    fs::rename(draft(name), folder_ / "snapshots" / chosen / name);
    fs::create_directories(folder_ / "refs");
    if (std::ofstream(draft("main")) << chosen << std::flush) fs::rename(draft("main"), folder_ / "refs/main");
  }

 private:
  std::string commit() const {
    const std::string named = first_word(std::ifstream(folder_ / "refs/main"));
    return is_commit(named) ? named : std::string(40, '0');
  }

  fs::path folder_;
};

}  // namespace

void read(const std::string& model, const std::string& name, const std::function<void(const fs::path&)>& reader) {
  if (fs::is_directory(model)) return reader(fs::path(model) / name);
  if (std::ranges::count(model, '/') != 1 || model.starts_with('/') || model.starts_with('.') || model.ends_with('.'))
    throw std::runtime_error(fmt::format("'{}' is neither a folder nor a name such as owner/model", model));

  const Repository repository(model);
  // The second is where plait 0.1 kept its files.
  for (const fs::path& path : {repository.file(name), user_cache() / "plait/models" / model / name}) {
    try {
      if (fs::exists(path)) return reader(path);
    } catch (const std::exception& error) {
      fmt::print(stderr, "passing over {}: {}\n", path.string(), error.what());
    }
  }
  if (is_true(setting("HF_HUB_OFFLINE", setting("TRANSFORMERS_OFFLINE"))))
    throw std::runtime_error(
        fmt::format("{} has no whole {} of {}, and HF_HUB_OFFLINE forbids fetching it", cache().string(), name, model));

  const std::string url = url_of(model, name);
  fmt::print(stderr, "fetching {}\n", url);
  const auto lock = repository.lock();
  try {
    const std::string commit = download(url, token(), repository.draft(name));
    reader(repository.draft(name));
    repository.publish(name, commit);
  } catch (const std::exception& error) {
    fs::remove(repository.draft(name));
    throw std::runtime_error(fmt::format("cannot fetch {}: {}", url, error.what()));
  }
}

}  // namespace hub
