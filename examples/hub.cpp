#include "hub.hpp"

#include <curl/curl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <stdexcept>

namespace hub {
namespace {

namespace fs = std::filesystem;

std::string setting(const char* name, const std::string& otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != 0 ? value : otherwise;
}

/// Returns what went wrong, or nothing.
std::string download(const std::string& url, const fs::path& path) {
  std::FILE* file = std::fopen(path.c_str(), "wb");
  if (file == nullptr) return "cannot write " + path.string();
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(), curl_easy_cleanup);
  char message[CURL_ERROR_SIZE] = "the transfer failed";
  curl_easy_setopt(curl.get(), CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, file);
  curl_easy_setopt(curl.get(), CURLOPT_ERRORBUFFER, message);
  curl_easy_setopt(curl.get(), CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_FAILONERROR, 1L);
  // Gives up on a connection that has stalled for five minutes.
  curl_easy_setopt(curl.get(), CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_LOW_SPEED_TIME, 300L);
  const bool is_fetched = curl_easy_perform(curl.get()) == CURLE_OK;
  if (std::fclose(file) != 0) return "cannot write " + path.string();
  return is_fetched ? "" : message;
}

}  // namespace

fs::path find(const std::string& model, const std::string& name) {
  if (fs::is_directory(model)) return fs::path(model) / name;
  if (std::ranges::count(model, '/') != 1 || model.starts_with('/') || model.starts_with('.') || model.ends_with('.'))
    throw std::runtime_error(fmt::format("'{}' is neither a folder nor a name such as owner/model", model));
  fs::path path = fs::path(setting("XDG_CACHE_HOME", setting("HOME", ".") + "/.cache")) / "plait/models" / model / name;
  if (fs::exists(path)) return path;

  const std::string url =
      fmt::format("{}/{}/resolve/main/{}", setting("HF_ENDPOINT", "https://huggingface.co"), model, name);
  fmt::print(stderr, "fetching {}\n", url);
  fs::create_directories(path.parent_path());
  // Under another name until it is whole.
  const fs::path partial = fmt::format("{}.{}", path.string(), getpid());
  if (const std::string fault = download(url, partial); !fault.empty()) {
    fs::remove(partial);
    throw std::runtime_error(fmt::format("cannot fetch {}: {}", url, fault));
  }
  fs::rename(partial, path);
  return path;
}

}  // namespace hub
