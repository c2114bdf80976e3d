#include "io/objects.hpp"

#include <algorithm>
#include <unordered_map>

#include "core/dtypes.hpp"
#include "io/fault.hpp"
#include "io/outline.hpp"

namespace plait::io {
namespace {

class Surveyor {
 public:
  Survey run(Object& root) {
    found_.unshared_bytes = visit(root, 0).bytes;
    return std::move(found_);
  }

 private:
  static constexpr double kObjectBytes = 64;

  /// Of an object and all under it, with shared ones counted each time.
  struct Extent {
    std::int64_t entries = 1;
    double bytes = 0;
    int height = 0;
    bool is_hashable = true;
  };

  static bool can_be_hashed(const Object& object) {
    using enum Object::Kind;
    return object.kind != list && object.kind != set && object.kind != bytearray && object.kind != storage &&
           !object.is_dictionary();
  }

  static void check_depth(int depth) {
    if (depth > kDeepestState) fail<Fault>("the state is nested more than {} deep, or contains itself", kDeepestState);
  }

  /// A key is hashed and compared whole each time that it is used.
  void check_key(const Extent& key) {
    constexpr double kMostKeyBytes = 0x1p32;
    if (!key.is_hashable) fail<Fault>("a list, a set or a dictionary cannot be a key");
    if ((key_bytes_ += key.bytes) > kMostKeyBytes)
      fail<Fault>("the keys take over 4 GiB, counting shared ones each time");
  }

  Extent visit(Object& object, int depth) {
    if (object.kind == Object::Kind::foreign) fail_global(object.text);
    if (object.kind == Object::Kind::global) fail<Fault>("it holds the class or function '{}'", object.text);
    Extent extent{.bytes = kObjectBytes + object.text.size(), .is_hashable = can_be_hashed(object)};
    object.is_shared = std::exchange(object.is_surveyed, true);
    if (!object.is_shared) {
      found_.bytes += extent.bytes + kObjectBytes * object.parts.size();
      if (object.view || object.tensor.defined()) found_.tensors.push_back(&object);
    }
    if (object.kind < Object::Kind::list && object.attributes == nullptr) return extent;
    // An object that contains itself is not known yet when it is met again, and so runs into the limit on depth.
    if (const auto known = known_.find(&object); known != known_.end()) {
      check_depth(depth + known->second.height);
      return known->second;
    }
    check_depth(depth + 1);
    extent.height = 1;
    add_parts(object, depth, extent);
    return known_[&object] = extent;
  }

  void add_parts(Object& object, int depth, Extent& extent) {
    const auto add = [&](Object& part) {
      const Extent below = visit(part, depth + 1);
      extent.entries += below.entries;
      extent.bytes += below.bytes;
      extent.height = std::max(extent.height, below.height + 1);
      if (extent.entries > kMostEntries)
        fail<Fault>("the state has more than {} entries, counting shared ones each time", kMostEntries);
      return below;
    };
    for (std::size_t i = 0; i < object.parts.size(); ++i) {
      const Extent below = add(*object.parts[i]);
      extent.is_hashable &= below.is_hashable;
      if (object.kind == Object::Kind::set || (object.is_dictionary() && i % 2 == 0)) check_key(below);
    }
    if (object.attributes == nullptr) return;
    add(*object.attributes);
    const std::vector<Object*>& items = object.attributes->parts;
    for (std::size_t i = 0; i < items.size(); i += 2)
      if (!items[i]->is_text()) fail<Fault>("the name of an attribute is not a string");
  }

  Survey found_;
  double key_bytes_ = 0;
  std::unordered_map<const Object*, Extent> known_;
};

}  // namespace

Survey survey(Object& root) { return Surveyor().run(root); }

void fail_global(const std::string& name) {
  fail<Fault>(
      "it needs '{}', but loading runs no code, and takes only dense real tensors and plain containers; leave that "
      "entry out with `names`, or save a state_dict()",
      excerpt(name));
}

std::optional<DType> dtype_named(std::string_view name) {
  const DTypeTraits* row = std::ranges::find(kDTypes, name, &DTypeTraits::name);
  return row == std::end(kDTypes) ? std::nullopt : std::optional(row->dtype);
}

}  // namespace plait::io
