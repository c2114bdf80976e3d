#include "download.hpp"

#include <curl/curl.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <memory>
#include <optional>
#include <stdexcept>
#include <thread>

namespace hub {
namespace {

namespace fs = std::filesystem;
using Seconds = std::chrono::duration<double>;

constexpr int kTries = 5;
constexpr Seconds kFirstPause{0.5}, kLongestPause{600};
constexpr CURLcode kPassingFaults[] = {
    CURLE_COULDNT_CONNECT, CURLE_SSL_CONNECT_ERROR, CURLE_OPERATION_TIMEDOUT, CURLE_GOT_NOTHING,
    CURLE_PARTIAL_FILE,    CURLE_SEND_ERROR,        CURLE_RECV_ERROR,         CURLE_HTTP2,
    CURLE_HTTP2_STREAM};

struct Fault {
  std::string message;
  bool may_pass = false;
  /// What the server asked for.
  std::optional<Seconds> pause = {};
};

/// Its first value in the answers, or nothing. The hub's own headers come with its redirect to a file's store.
std::string header(CURL* curl, const char* name) {
  for (int request = 0;; ++request) {
    curl_header* found = nullptr;
    const CURLHcode code = curl_easy_header(curl, name, 0, CURLH_HEADER, request, &found);
    if (code == CURLHE_OK) return found->value;
    if (code != CURLHE_MISSING) return "";
  }
}

Fault refusal(CURL* curl, long status) {
  Fault fault{fmt::format("the server answered with status {}", status),
              status == 408 || status == 429 || status >= 500};
  if (status == 401 || status == 403) fault.message += "; a private or gated model needs a valid HF_TOKEN";
  curl_off_t seconds = 0;
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
  if (!header(curl, "Retry-After").empty()) fault.pause = Seconds(std::max<curl_off_t>(seconds, 0));
  return fault;
}

std::optional<Fault> try_once(CURL* curl, const fs::path& path) {
  std::FILE* file = std::fopen(path.c_str(), "wb");
  if (file == nullptr) return Fault{"cannot write " + path.string()};
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, file);
  const CURLcode code = curl_easy_perform(curl);
  if (std::fclose(file) != 0 || code == CURLE_WRITE_ERROR) return Fault{"cannot write " + path.string()};
  if (code != CURLE_OK) return Fault{curl_easy_strerror(code), std::ranges::count(kPassingFaults, code) != 0};

  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  if (status != 200) return refusal(curl, status);
  // libcurl has checked Content-Length, but a proxy may have left that out or made it fit.
  const std::string size = std::to_string(fs::file_size(path)), whole = header(curl, "X-Linked-Size");
  if (!whole.empty() && size != whole) return Fault{fmt::format("{} bytes came instead of {}", size, whole), true};
  if (size == "0") return Fault{"the answer was empty", true};
  return {};
}

}  // namespace

std::string download(const std::string& url, const std::string& token, const fs::path& path) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(), curl_easy_cleanup);
  curl_easy_setopt(curl.get(), CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_MAXREDIRS, 20L);
  // Gives up on a connection that has stalled for five minutes.
  curl_easy_setopt(curl.get(), CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_LOW_SPEED_TIME, 300L);
  if (!token.empty()) {
    // libcurl leaves this out once a redirect changes the host, the port or the scheme.
    curl_easy_setopt(curl.get(), CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl.get(), CURLOPT_XOAUTH2_BEARER, token.c_str());
  }

  for (int tries = 1;; ++tries) {
    const std::optional<Fault> fault = try_once(curl.get(), path);
    if (!fault) return header(curl.get(), "X-Repo-Commit");
    const Seconds pause = fault->pause.value_or(kFirstPause * (1 << (tries - 1)));
    if (!fault->may_pass || tries == kTries) throw std::runtime_error(fault->message);
    if (pause > kLongestPause)
      throw std::runtime_error(fmt::format("{}, and asks for a wait of {:g} s", fault->message, pause.count()));
    fmt::print(stderr, "{}; trying again in {:g} s\n", fault->message, pause.count());
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace hub
