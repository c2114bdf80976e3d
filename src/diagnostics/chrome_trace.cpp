// A profile in the Trace Event Format.

#include <unistd.h>

#include <algorithm>
#include <map>

#include <plait/profiler.hpp>

#include "core/fail.hpp"
#include "io/files.hpp"
#include "io/outline.hpp"
#include "io/replacement.hpp"
#include "io/utf8.hpp"

namespace plait::profiler {
namespace {

std::string json_string(std::string text) {
  if (!io::is_utf8(text))
    std::ranges::replace_if(
        text, [](char byte) { return (byte & 0x80) != 0; }, '?');
  return io::json_of_text(text);
}

void add_item(std::string& list, const std::string& item) { list += (list.empty() ? "" : ",") + item; }

std::string slice_of(const char* category, const std::string& name, std::int64_t thread, double start, double end,
                     const std::string& arguments) {
  return fmt::format(R"({{"ph":"X","cat":"{}","name":{},"pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},"args":{{{}}}}})",
                     category, json_string(name), getpid(), thread, start, end - start, arguments);
}

std::string slice_of(const Event& event, std::size_t place) {
  std::string arguments =
      fmt::format(R"json("Event":{},"Charged CPU time (us)":{:.3f})json", place, event.cpu_time_total);
  if (event.device_time_total > 0)
    add_item(arguments, fmt::format(R"json("Charged GPU time (us)":{:.3f})json", event.device_time_total));
  std::string shapes, callers;
  for (const Shape& shape : event.input_shapes) {
    std::string sizes;
    for (const std::int64_t size : shape) add_item(sizes, std::to_string(size));
    add_item(shapes, '[' + sizes + ']');
  }
  for (const std::string& caller : event.stack) add_item(callers, json_string(caller));
  if (!shapes.empty()) add_item(arguments, R"("Input Dims":[)" + shapes + ']');
  if (!callers.empty()) add_item(arguments, R"("Call stack":[)" + callers + ']');
  return slice_of(event.is_user_annotation ? "user_annotation" : "cpu_op", event.key, event.thread, event.start,
                  event.end, arguments);
}

std::string slice_of(const FusedPass& pass, const std::vector<Event>& events) {
  std::string name = "pass", shares;
  for (const auto& [place, fraction] : pass.shares) {
    if (place >= events.size()) fail<IndexError>("chrome_trace: a pass names event {} of {}", place, events.size());
    const std::string& key = events[place].key;
    name += (shares.empty() ? ": " : ", ") + key;
    add_item(shares, fmt::format(R"({{"event":{},"name":{},"fraction":{:.4f}}})", place, json_string(key), fraction));
  }
  return slice_of("fused_pass", name, pass.thread, pass.start, pass.end, R"("Shares":[)" + shares + ']');
}

}  // namespace

std::string chrome_trace(const Trace& trace) {
  std::string entries;
  for (std::size_t place = 0; place < trace.events.size(); ++place)
    add_item(entries, '\n' + slice_of(trace.events[place], place));
  for (const FusedPass& pass : trace.passes) add_item(entries, '\n' + slice_of(pass, trace.events));
  std::map<std::string, std::int64_t> growth;
  for (const MemoryChange& change : trace.memory) {
    const std::string device = to_string(change.device);
    add_item(entries,
             '\n' + fmt::format(R"({{"ph":"C","name":"memory on {}","pid":{},"ts":{:.3f},"args":{{"bytes":{}}}}})",
                                device, getpid(), change.time, growth[device] += change.bytes));
  }
  return R"({"displayTimeUnit":"ms","traceEvents":[)" + entries + "\n]}\n";
}

void export_chrome_trace(const Trace& trace, const std::filesystem::path& path) {
  io::on_file("export_chrome_trace", path, [&] {
    io::Replacement file(path);
    file.write(chrome_trace(trace));
    file.commit();
  });
}

}  // namespace plait::profiler
