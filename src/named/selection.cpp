// Gather and scatter. The axes that only the index has are flattened into one dimension, which stands where the table's
// indexed axis does.

#include "named/layout.hpp"
#include "primitives/support/handles.hpp"

namespace plait::detail::named {
namespace {

/// Positions from byte offsets.
Tensor whole_rows(const char* operation, const Tensor& offsets, const AxisInfo* axis, Int row_bytes) {
  // Rows of no bytes all lie at offset 0.
  const Tensor all = all_examples(offsets);
  const Tensor stray = ne(row_bytes == 0 ? all : remainder(all, row_bytes), 0);
  if (stray.any())
    fail<IndexError>("{}: byte offset {} along axis {} is not a whole number of rows of {} bytes", operation,
                     all.masked_select(stray).get<Int>({0}), axis->name, row_bytes);
  return row_bytes == 0 ? offsets : floor_divide(offsets, row_bytes);
}

class Selection {
 public:
  Selection(const char* operation, Source table, const AxisInfo* axis, Source index, IndexUnit unit)
      : dim_(place_of(table.layout.axes, axis)) {
    // The index may have an axis of the indexed one's name, whose extent is then its own.
    LayoutBuilder rest;
    rest.add_if(table.layout.axes, {&axis, 1}, false);
    Data rest_data{table.data.values, {}, table.data.extents};
    rest_data.extents.erase_at(dim_);
    LayoutBuilder own;
    own.add_if(index.layout.axes, rest.axes(), false);
    for (const Axes group : {rest.axes().first(dim_), own.axes(), rest.axes().subspan(dim_)})
      for (const AxisInfo* picked : group) order_.add(picked);
    extents_ = resolve(operation, order_.layout(), {{rest.layout(), rest_data}, index});
    shape_ = table.data.extents;
    shape_[dim_] = count_along(index, own.axes());
    is_by_row_ = own.axes().size() == index.layout.axes.size();

    Tensor places = logical(index).values.to(int64);
    if (unit == IndexUnit::byte_offset)
      places = whole_rows(operation, places, axis, count_along(table, rest.axes()) * table.data.values.element_size());
    check_range(operation, all_examples(places), axis, table.data.extents[dim_]);
    Shape narrow_shape = shape_;
    for (std::size_t d = 0; d < shape_.size(); ++d)
      if (d != dim_ && !has(index.layout.axes, table.layout.axes[d])) narrow_shape[d] = 1;
    places_ = with_shape(aligned(places, plain(index.layout.axes), index.data.extents, order_.layout()), narrow_shape);
  }

  /// Of the selected elements.
  [[nodiscard]] Layout layout() const { return order_.layout(); }
  [[nodiscard]] const Shape& extents() const { return extents_; }

  [[nodiscard]] Tensor read(const Tensor& table) const {
    return with_shape(is_by_row_ ? table.index_select(dim_, places_.flatten()) : table.gather(dim_, all_places()),
                      extents_);
  }
  /// `part` is the values or the mask of `source`.
  void write(const Tensor& table, const Tensor& part, Source source) const {
    table.scatter_(dim_, all_places(), with_shape(aligned(part, source.layout, source.data.extents, layout()), shape_));
  }
  void define(const Tensor& mask) const { mask.scatter_(dim_, all_places(), true); }

 private:
  static void check_range(const char* operation, const Tensor& places, const AxisInfo* axis, Int extent) {
    if (places.numel() == 0) return;
    for (const Int place : {places.amin().item<Int>(), places.amax().item<Int>()})
      if (place < 0 || place >= extent)
        fail<IndexError>("{}: position {} is out of range for axis {} of extent {}", operation, place, axis->name,
                         extent);
  }
  [[nodiscard]] Tensor all_places() const { return places_.expand(shape_); }

  std::size_t dim_;
  LayoutBuilder order_;
  Shape extents_;
  /// `extents_`, flattened.
  Shape shape_;
  Tensor places_;
  bool is_by_row_;
};

}  // namespace

Data gathered(Source table, const AxisInfo* axis, Source index, IndexUnit unit, const Layout& to) {
  const Selection selection("gather", table, axis, index, unit);
  const Data picked =
      each(logical(table), selection.extents(), [&](const Tensor& part) { return selection.read(part); });
  return rearranged("gather", {selection.layout(), picked}, to);
}

void scatter_into(Source table, const AxisInfo* axis, Source source, Source index, IndexUnit unit) {
  const Selection selection("scatter", table, axis, index, unit);
  const Data selected{table.data.values, {}, selection.extents()};
  resolve("scatter", source.layout, {source, {selection.layout(), selected}});

  const Data elements = logical(table);
  selection.write(elements.values, source.data.values, source);
  if (source.data.mask.defined()) {
    selection.write(elements.mask, source.data.mask, source);
  } else if (elements.mask.defined()) {
    selection.define(elements.mask);
  }
  // A split may have made `elements` a copy.
  if (storage_identity_of(elements.values) != storage_identity_of(table.data.values))
    assign(table, {plain(table.layout.axes), elements});
}

}  // namespace plait::detail::named
