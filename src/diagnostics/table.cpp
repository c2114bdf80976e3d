// A profile as text.

#include <algorithm>
#include <map>

#include <plait/profiler.hpp>

#include "core/excerpt.hpp"
#include "core/fail.hpp"
#include "diagnostics/units.hpp"

namespace plait::profiler {
namespace {

double mean_of(double total, const Cost& row) { return row.count > 0 ? total / static_cast<double>(row.count) : 0; }

double figure_of(const Cost& row, std::string_view given) {
  std::string name(given);
  if (const std::size_t place = name.find("cuda"); place != std::string::npos) name.replace(place, 4, "device");
  if (name == "count") return static_cast<double>(row.count);
  if (name == "cpu_time") return mean_of(row.cpu_time_total, row);
  if (name == "cpu_time_total") return row.cpu_time_total;
  if (name == "self_cpu_time_total") return row.self_cpu_time_total;
  if (name == "device_time") return mean_of(row.device_time_total, row);
  if (name == "device_time_total") return row.device_time_total;
  if (name == "self_device_time_total") return row.self_device_time_total;
  if (name == "cpu_memory_usage") return static_cast<double>(row.cpu_memory_usage);
  if (name == "self_cpu_memory_usage") return static_cast<double>(row.self_cpu_memory_usage);
  if (name == "device_memory_usage") return static_cast<double>(row.device_memory_usage);
  if (name == "self_device_memory_usage") return static_cast<double>(row.self_device_memory_usage);
  fail<ValueError>(R"(table: cannot sort by "{}"; give a figure such as "self_cpu_time_total" or "count")",
                   excerpt(given));
}

std::vector<const Cost*> rows_to_show(const std::vector<Cost>& rows, const TableOptions& options) {
  const auto rank = [&](const Cost& row) { return options.sort_by.empty() ? 0 : figure_of(row, options.sort_by); };
  rank({});  // a wrong name is an error even with no rows
  std::multimap<double, const Cost*, std::greater<>> ranked;
  for (const Cost& row : rows)
    if (row.is_top_level || !options.top_level_events_only) ranked.emplace(rank(row), &row);
  std::vector<const Cost*> shown;
  for (const auto& entry : ranked)
    if (options.row_limit < 0 || std::ssize(shown) < options.row_limit) shown.push_back(entry.second);
  return shown;
}

bool starts_character(char byte) { return (byte & 0xc0) != 0x80; }
std::int64_t characters_in(const std::string& text) { return std::ranges::count_if(text, starts_character); }

std::string cut_to(std::string text, std::int64_t width) {
  width = std::max<std::int64_t>(width, 4);
  if (characters_in(text) <= width) return text;
  std::size_t end = 0;
  for (std::int64_t kept = 0; !starts_character(text[end]) || kept++ < width - 3;) ++end;
  return text.substr(0, end) + "...";
}

/// Text in columns.
class Grid {
 public:
  void add_line() { lines_.emplace_back(); }
  /// Continues the last line. The first line that has a column gives it its heading.
  void add(const char* heading, std::string text, bool is_figure = true) {
    const std::size_t place = lines_.back().size();
    if (place == columns_.size()) columns_.push_back({heading, is_figure, characters_in(heading)});
    columns_[place].width = std::max(columns_[place].width, characters_in(text));
    lines_.back().push_back(std::move(text));
  }
  /// A new line with only a cell of the last column.
  void add_below(std::string text) {
    lines_.emplace_back(columns_.size() - 1);
    add("", std::move(text));
  }

  std::string text() const {
    std::vector<std::string> headings, dashes;
    for (const Column& column : columns_) {
      headings.emplace_back(column.heading);
      dashes.emplace_back(column.width, '-');
    }
    std::string all = joined(headings) + joined(dashes);
    for (const std::vector<std::string>& line : lines_) all += joined(line);
    return all + joined(dashes);
  }

 private:
  struct Column {
    const char* heading;
    bool is_figure;
    std::int64_t width;
  };

  std::string joined(const std::vector<std::string>& cells) const {
    std::string line;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const std::string gap(columns_[i].width - characters_in(cells[i]), ' ');
      line += (columns_[i].is_figure ? gap + cells[i] : cells[i] + gap) + "  ";
    }
    return line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }

  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> lines_;
};

std::string percent(double part, double whole) { return fmt::format("{:.2f}%", whole > 0 ? 100 * part / whole : 0); }

std::string listed(const std::vector<Shape>& shapes) {
  std::string text;
  for (const Shape& shape : shapes) text += (text.empty() ? "" : ", ") + to_string(shape);
  return text;
}

/// Which of the columns that may be empty have anything.
struct Contents {
  bool cpu_memory = false;
  bool device_memory = false;
  bool shapes = false;
  bool stacks = false;
};

Contents contents_of(const std::vector<Cost>& rows) {
  Contents has;
  for (const Cost& row : rows) {
    has.cpu_memory |= row.cpu_memory_usage != 0 || row.self_cpu_memory_usage != 0;
    has.device_memory |= row.device_memory_usage != 0 || row.self_device_memory_usage != 0;
    has.shapes |= !row.input_shapes.empty();
    has.stacks |= !row.stack.empty();
  }
  return has;
}

}  // namespace

std::string table(const std::vector<Cost>& rows, const TableOptions& options) {
  using diagnostics::format_bytes;
  const std::string_view unit = options.time_unit;
  if (!unit.empty() && unit != "s" && unit != "ms" && unit != "us")
    fail<ValueError>(R"(table: time_unit must be "s", "ms" or "us", not "{}")", excerpt(unit));
  const auto time = [unit](double microseconds) { return diagnostics::format_time(microseconds, unit); };
  const std::vector<const Cost*> shown = rows_to_show(rows, options);
  if (rows.empty()) return {};
  const double cpu_time = total_average(rows).self_cpu_time_total;
  const double device_time = total_average(rows).self_device_time_total;
  const Contents has = contents_of(rows);

  Grid grid;
  for (const Cost* row : shown) {
    grid.add_line();
    grid.add("Name", cut_to(row->key, options.max_name_column_width), false);
    grid.add("Self CPU %", percent(row->self_cpu_time_total, cpu_time));
    grid.add("Self CPU", time(row->self_cpu_time_total));
    grid.add("CPU total %", percent(row->cpu_time_total, cpu_time));
    grid.add("CPU total", time(row->cpu_time_total));
    grid.add("CPU time avg", time(mean_of(row->cpu_time_total, *row)));
    if (device_time > 0) {
      grid.add("Self GPU %", percent(row->self_device_time_total, device_time));
      grid.add("Self GPU", time(row->self_device_time_total));
      grid.add("GPU total", time(row->device_time_total));
      grid.add("GPU time avg", time(mean_of(row->device_time_total, *row)));
    }
    if (has.cpu_memory) {
      grid.add("CPU Mem", format_bytes(row->cpu_memory_usage));
      grid.add("Self CPU Mem", format_bytes(row->self_cpu_memory_usage));
    }
    if (has.device_memory) {
      grid.add("GPU Mem", format_bytes(row->device_memory_usage));
      grid.add("Self GPU Mem", format_bytes(row->self_device_memory_usage));
    }
    grid.add("Calls", std::to_string(row->count));
    if (has.shapes) grid.add("Input Shapes", cut_to(listed(row->input_shapes), options.max_shapes_column_width), false);
    if (has.stacks)
      grid.add("Source", row->stack.empty() ? "" : cut_to(row->stack[0], options.max_src_column_width), false);
    for (std::size_t i = 1; i < row->stack.size(); ++i)
      grid.add_below(cut_to(row->stack[i], options.max_src_column_width));
  }

  std::string text = options.header.empty() ? "" : std::string(options.header) + '\n';
  if (!shown.empty()) text += grid.text();
  text += fmt::format("Self CPU time total: {}\n", time(cpu_time));
  if (device_time > 0) text += fmt::format("Self GPU time total: {}\n", time(device_time));
  return text;
}

}  // namespace plait::profiler
