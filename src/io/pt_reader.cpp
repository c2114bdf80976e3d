// The pickle is read first, and says where each tensor lies. Only when all of that has been checked against the file
// are the storages read, in the file's order, and only those that are wanted.

#include <algorithm>
#include <map>

#include "autograd/tensor_impl.hpp"
#include "io/checksum.hpp"
#include "io/choice.hpp"
#include "io/elements.hpp"
#include "io/pickle.hpp"
#include "io/pt.hpp"
#include "io/zip_reader.hpp"

namespace plait::io {
namespace {

constexpr std::string_view kPickleName = "/data.pkl";

bool is_pickle_member(const zip_stat_t& member) {
  const std::string_view name = member.name;
  return name.ends_with(kPickleName) && name.find('/') == name.size() - kPickleName.size();
}

/// Leaves in the outermost dictionary only what was asked for.
void choose_entries(Graph& graph, const Choice& choice) {
  if (choice.takes_all()) return;
  const Object& whole = *graph.root;
  if (whole.kind == Object::Kind::foreign) fail_global(whole.text);
  if (!whole.is_dictionary()) fail<Fault>("it holds no dictionary to choose names from");
  graph.root = graph.add({.kind = whole.kind, .attributes = whole.attributes});
  std::set<std::string_view> found;
  for (std::size_t i = 0; i < whole.parts.size(); i += 2) {
    const Object& key = *whole.parts[i];
    if (!key.is_text() || !choice.takes(key.text)) continue;
    found.insert(key.text);
    graph.root->parts.insert(graph.root->parts.end(), {whole.parts[i], whole.parts[i + 1]});
  }
  choice.check_all_in(found);
}

/// A storage that is wanted, and the tensors on it.
struct Wanted {
  const StoredElements* stored = nullptr;
  std::vector<Object*> tensors;
  /// Null in the old format.
  const zip_stat_t* member = nullptr;
  /// Of the elements in the file, unless they are compressed.
  std::optional<std::uint64_t> position;

  /// An untyped storage takes the dtype of its tensors.
  Encoding encoding(bool is_big_endian) const {
    const DType used = tensors.front()->view->dtype;
    const DType dtype = stored->bytes % element_size(used) == 0 ? used : uint8;
    for (const Object* object : tensors) {
      const DType other = object->view->dtype;
      const bool is_decoded = dtype == bool_ || other == bool_ || is_big_endian;
      if (other != dtype && is_decoded && stored->bytes > 0)
        fail<Fault>("the storage '{}' cannot be read both as {} and as {}", excerpt(stored->key), dtype, other);
    }
    return {dtype, {static_cast<int64_t>(stored->bytes / element_size(dtype))}, false, is_big_endian};
  }

  void make_tensors(Ref<Buffer> elements, const LoadOptions& options) const {
    const Ref<Buffer> buffer = placed(std::move(elements), options, stored->location);
    for (Object* object : tensors) {
      const StoredView& view = *object->view;
      object->tensor = wrap({buffer, view.dtype, view.layout});
      if (view.quantization) object->tensor = view.quantization->of(object->tensor);
      if (view.requires_grad) object->tensor.requires_grad_();
    }
  }
};

void check_view(StoredView& view, const StoredElements& stored) {
  const auto size = static_cast<int64_t>(stored.bytes / element_size(view.dtype));
  // PyTorch lets an empty tensor start anywhere.
  if (std::ranges::count(view.layout.shape, 0) > 0) view.layout.offset = std::min(view.layout.offset, size);
  try {
    check_within("a tensor is wrong", view.layout, size);
  } catch (const Error& error) {
    throw Fault(error.what());
  }
  if (view.quantization && !view.layout.is_contiguous()) fail<Fault>("the blocks of a quantised tensor are not dense");
  if (view.requires_grad && !is_floating_point(view.dtype))
    fail<Fault>("a tensor of {} cannot require a gradient", view.dtype);
}

/// By their keys.
std::map<std::string_view, Wanted> wanted_storages(PtContents& contents, const LoadOptions& options) {
  choose_entries(contents.graph, Choice(options));
  contents.survey = survey(*contents.graph.root);
  std::map<std::string_view, Wanted> wanted;
  for (Object* object : contents.survey.tensors) {
    const StoredElements& stored = contents.graph.storages[object->view->storage];
    check_view(*object->view, stored);
    Wanted& storage = wanted[stored.key];
    storage.stored = &stored;
    storage.tensors.push_back(object);
  }
  return wanted;
}

class PtArchive {
 public:
  explicit PtArchive(ZipReader& archive) : archive_(archive) {
    const std::string_view name = std::ranges::find_if(archive.members(), is_pickle_member)->name;
    const std::string_view folder = name.substr(0, name.find('/') + 1);
    for (const zip_stat_t& member : archive.members()) {
      const std::string_view path = member.name;
      if (path.starts_with(folder) && !members_.emplace(path.substr(folder.size()), &member).second)
        fail<Fault>("the name '{}' appears twice", excerpt(path));
    }
  }

  PtContents read(const LoadOptions& options) {
    const bool is_big_endian = read_byte_order();
    PtContents contents{read_pickle(options)};
    std::map<std::string_view, Wanted> wanted = wanted_storages(contents, options);
    for (const Wanted* storage : locate(wanted)) {
      Ref<Buffer> elements = read_storage(*storage->member, storage->position, storage->encoding(is_big_endian));
      storage->make_tensors(std::move(elements), options);
    }
    archive_.file().seek(archive_.file().size());
    return contents;
  }

 private:
  /// PyTorch can be told to leave the checksums out, and writes 0 then.
  static std::optional<std::uint32_t> checksum_in(const zip_stat_t& member) {
    return member.crc == 0 ? std::nullopt : std::optional(member.crc);
  }

  std::string read_text(const zip_stat_t& member) {
    const std::optional<std::uint64_t> position = archive_.position_of(member);
    if (!position) {
      MemberInput input(archive_, member);
      return input.read_all([&] { return input.read_text(member.size, "a member"); });
    }
    archive_.file().seek(*position);
    std::string text = archive_.file().read_text(member.size, "a member");
    check_checksum(text, checksum_in(member));
    return text;
  }

  bool read_byte_order() {
    const auto found = members_.find("byteorder");
    if (found == members_.end()) return false;
    const std::string order = found->second->size <= sizeof("little") ? read_text(*found->second) : "";
    if (order != "little" && order != "big") fail<Fault>("its byte order is neither 'little' nor 'big'");
    return order == "big";
  }

  Graph read_pickle(const LoadOptions& options) {
    // Each byte may become an object, so deflate's own limit would let a small file take gigabytes.
    constexpr std::uint64_t kMostInflation = 100;
    const zip_stat_t& member = *members_.at(kPickleName.substr(1));
    if (member.size / kMostInflation > archive_.file().size())
      fail<Fault>("its pickle claims {} bytes, over {} times the file's size", member.size, kMostInflation);
    InputText input(read_text(member));
    Graph graph;
    Globals globals(graph, options.names.has_value());
    graph.root = unpickle(input, graph, globals).value;
    return graph;
  }

  /// Finds each storage in the archive, and returns them in its order.
  std::vector<Wanted*> locate(std::map<std::string_view, Wanted>& wanted) {
    std::vector<Wanted*> ordered;
    for (auto& [key, storage] : wanted) {
      const auto found = members_.find(fmt::format("data/{}", key));
      if (found == members_.end()) fail<Fault>("the storage '{}' is missing", excerpt(key));
      storage.member = found->second;
      if (storage.member->size != storage.stored->bytes)
        fail<Fault>("the storage '{}' should take {} bytes, but has {}", excerpt(key), storage.stored->bytes,
                    storage.member->size);
      ordered.push_back(&storage);
    }
    std::ranges::sort(ordered, {}, [](const Wanted* storage) { return storage->member->index; });
    for (Wanted* storage : ordered) storage->position = archive_.position_of(*storage->member);
    std::ranges::stable_sort(ordered, {}, &Wanted::position);
    // Mapped storages that overlapped would see each other's writes.
    std::uint64_t end = 0;
    for (const Wanted* storage : ordered) {
      if (!storage->position) continue;
      if (*storage->position < end) fail<Fault>("the storage '{}' overlaps another", excerpt(storage->stored->key));
      end = *storage->position + storage->stored->bytes;
    }
    return ordered;
  }

  Ref<Buffer> read_storage(const zip_stat_t& member, std::optional<std::uint64_t> position, Encoding encoding) try {
    if (position) {
      archive_.file().seek(*position);
      encoding.checksum = checksum_in(member);
      return read_buffer(archive_.file(), encoding);
    }
    MemberInput input(archive_, member);
    return input.read_all([&] { return read_buffer(input, encoding); });
  } catch (const Fault& fault) {
    fail<Fault>("member '{}': {}", excerpt(member.name), fault.what());
  }

  ZipReader& archive_;
  /// By their names within the folder.
  std::map<std::string_view, const zip_stat_t*, std::less<>> members_;
};

/// In the old format each storage is its count of elements, and then those. `keys` gives their order.
void locate_old_storages(RandomInput& file, const Graph& graph, const Object& keys,
                         std::map<std::string_view, Wanted>& wanted) {
  std::map<std::string_view, const StoredElements*> unseen;
  for (const StoredElements& stored : graph.storages) unseen.emplace(stored.key, &stored);
  for (const Object* key : keys.parts) {
    const auto found = unseen.extract(key->text);
    if (!found) fail<Fault>("the storage '{}' is listed twice, or is of no known tensor", excerpt(key->text));
    const StoredElements& stored = *found.mapped();
    if (file.read_unsigned(8, "a storage's size") != stored.bytes / element_size(stored.dtype))
      fail<Fault>("the storage '{}' is given two sizes", excerpt(stored.key));
    file.require(stored.bytes, "elements");
    if (const auto storage = wanted.find(stored.key); storage != wanted.end())
      storage->second.position = file.position();
    file.seek(file.position() + stored.bytes);
  }
  if (!unseen.empty()) fail<Fault>("the storage '{}' is missing", excerpt(unseen.begin()->first));
}

}  // namespace

bool is_pt_archive(const ZipReader& archive) { return std::ranges::any_of(archive.members(), is_pickle_member); }

PtContents read_pt(ZipReader& archive, const LoadOptions& options) { return PtArchive(archive).read(options); }

PtContents read_old_pt(RandomInput& file, const LoadOptions& options) {
  constexpr std::string_view kMagicNumber = "119547037146038801333356";
  constexpr double kVersion = 1001;
  PtContents contents;
  Graph& graph = contents.graph;
  Globals globals(graph, options.names.has_value());
  const auto next_pickle = [&]() -> Object& {
    const Unpickled read = unpickle(file, graph, globals);
    file.seek(file.position() - read.excess);
    return *read.value;
  };
  if (next_pickle().text != kMagicNumber) fail<Fault>("it is a pickle, but not one that torch.save wrote");
  if (next_pickle().number.to<double>() != kVersion) fail<Fault>("it is of an unknown version of PyTorch's old format");
  next_pickle();  // describes the machine, but the elements are little-endian on all
  graph.root = &next_pickle();
  const Object& keys = next_pickle();

  std::map<std::string_view, Wanted> wanted = wanted_storages(contents, options);
  locate_old_storages(file, graph, keys, wanted);
  const std::uint64_t end = file.position();
  for (const Object* key : keys.parts) {
    const auto found = wanted.find(key->text);
    if (found == wanted.end()) continue;
    const Wanted& storage = found->second;
    file.seek(storage.position.value_or(end));
    storage.make_tensors(read_buffer(file, storage.encoding(false)), options);
  }
  file.seek(end);
  return contents;
}

}  // namespace plait::io
