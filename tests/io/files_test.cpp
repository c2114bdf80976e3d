// The C++ interface, on bytes that the tests build. tests/python/test_file_*.py compare with other libraries.

#include <sys/resource.h>

#include <csignal>
#include <fstream>
#include <iterator>

#include <gtest/gtest.h>

#include <plait/plait.hpp>

#include "backends/gpu/scratch_folder.hpp"
#include "support/expect.hpp"

namespace plait::test {
namespace {

using namespace std::string_literals;
using std::filesystem::path;

std::string contents(const path& file) {
  std::ifstream in(file, std::ios::binary);
  return {std::istreambuf_iterator<char>(in), {}};
}

std::string npy(const std::string& header, const std::string& elements) {
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + elements;
}

std::string safetensors(const std::string& header, const std::string& elements) {
  return static_cast<char>(header.size()) + std::string(7, '\0') + header + elements;
}

std::string names(const TensorDict& tensors) {
  std::string joined;
  for (const auto& [name, tensor] : tensors) joined += name + ' ';
  return joined;
}

class Files : public testing::Test {
 protected:
  path at(const char* name) const { return folder.path() / name; }
  path holding(const char* name, const std::string& bytes) const {
    std::ofstream(at(name), std::ios::binary) << bytes;
    return at(name);
  }

  gpu::test::ScratchFolder folder;
};

TEST(TensorDict, KeepsTheOrderOfNames) {
  TensorDict tensors{{"z", tensor({1})}, {"a", tensor({2})}, {"m", tensor({3})}};
  tensors.set("a", tensor({4}));
  tensors.set("b", tensor({5}));
  expect(tensors.erase("z") && !tensors.erase("z") && !tensors.contains("z"));
  EXPECT_EQ(names(tensors), "a m b ");
  expect_elements(tensors["a"], {4});
  expect_elements(tensors.at("b"), {5});
  EXPECT_ERROR(ValueError, tensors["z"], "'z'", "'a', 'm', 'b'");
  EXPECT_ERROR(ValueError, TensorDict({{"a", Tensor()}, {"a", Tensor()}}), "'a' appears twice");
}

TEST_F(Files, ReadsBigEndianFortranOrderFromPython2) {
  const std::string header = R"({"shape": (2L, 3L), u'fortran_order': True, 'descr': '>i2'})";
  const Tensor x = load(holding("a.NPY", npy(header, "\0\1\0\2\0\3\0\4\1\0\xff\xfe"s)));
  expect(x.dtype() == int16 && x.shape() == Shape{2, 3} && x.device() == test_device());
  expect_elements(x, {1, 3, 256, 2, 4, -2});
  expect(load(at("a.NPY"), {.device = "cpu"}).device().is_cpu());
}

TEST_F(Files, WritesTheBytesOfEachFormat) {
  const Tensor x = tensor({1, 258}, {.dtype = int16});
  save(x, at("a.npy"));
  const std::string header = "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }";
  EXPECT_EQ(contents(at("a.npy")), npy(header + std::string(117 - header.size(), ' ') + '\n', "\1\0\2\1"s));
  save({{"x", x}}, at("a.safetensors"), {.metadata = {{"k", "v"}}});
  EXPECT_EQ(
      contents(at("a.safetensors")),
      safetensors(R"({"__metadata__":{"k":"v"},"x":{"dtype":"I16","shape":[2],"data_offsets":[0,4]}} )", "\1\0\2\1"s));
  expect(load_metadata(at("a.safetensors")) == Metadata{{"k", "v"}});
}

TEST_F(Files, ReadsUnalignedElementsAndAnyByteAsABool) {
  const std::string header = R"({"n":{"dtype":"U16","shape":[],"data_offsets":[3,5]},)"
                             R"("b":{"dtype":"BOOL","shape":[3],"data_offsets":[0,3]}})";
  const TensorDict tensors = load_dict(holding("a.safetensors", safetensors(header, "\2\0\xff\1\1"s)));
  EXPECT_EQ(names(tensors), "n b ");
  expect_elements(tensors["n"], {257});
  expect_elements(tensors["b"].to(int32), {1, 0, 1});
}

TEST_F(Files, SavesViewsByValueAcrossPieces) {
  // Each row is longer than the piece that is staged at once.
  constexpr int kLength = 1'100'000;
  const Tensor rows = arange(2 * kLength, {.dtype = float32, .requires_grad = true}).view({kLength, 2}).t();
  for (const char* name : {"a.npz", "a.safetensors"}) {
    save({{"view", rows.expand({2, 2, kLength})}, {"empty", zeros({0, 3})}, {"pending", rows[1] * 2}}, at(name));
    const TensorDict loaded = load_dict(at(name));
    EXPECT_EQ(names(loaded), "view empty pending ");
    expect(loaded["empty"].shape() == Shape{0, 3} && !loaded["view"].requires_grad());
    const std::vector<float> view = loaded["view"].to_vector<float>();
    const std::vector<float> pending = loaded["pending"].to_vector<float>();
    bool same = view.size() == 4 * kLength && pending.size() == kLength;
    for (int i = 0; same && i < 4 * kLength; ++i) same = view[i] == i % kLength * 2 + i / kLength % 2;
    for (int i = 0; same && i < kLength; ++i) same = pending[i] == 4 * i + 2;
    expect(same);
  }
}

TEST_F(Files, RefusesAWrongUse) {
  const Tensor x = tensor({1.f});
  EXPECT_ERROR(ValueError, save({{"x", x}}, at("a.npy")), "a.npy", ".npz or .safetensors");
  EXPECT_ERROR(ValueError, save(x, at("a.npz")), "a.npz", "dictionary");
  EXPECT_ERROR(ValueError, load(at("a.npz")), "load_dict");
  EXPECT_ERROR(ValueError, load_dict(at("a.npy")), "use load");
  EXPECT_ERROR(ValueError, save(Tensor(), at("a.npy")), "undefined");
  EXPECT_ERROR(ValueError, save({{"x", Tensor()}}, at("a.npz")), "'x' is undefined");
  for (const char* file : {"a.npz", "a.safetensors"})
    for (const char* name : {"\xff", "\xed\xa0\x80", "\xc0\x80"})
      EXPECT_ERROR(ValueError, save({{name, x}}, at(file)), "UTF-8");
  EXPECT_ERROR(ValueError, save(x, at("a.npz"), {.format = FileFormat::pt}), "suffix");
  EXPECT_ERROR(FileSystemError, load(at("a.npy")), "a.npy", "No such file");
  expect(folder.files().empty());
}

TEST_F(Files, RefusesAFalseSizeBeforeAllocating) {
  const std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (1000000000000000,)}";
  EXPECT_ERROR(FileError, load(holding("a.npy", npy(header, "1234"))), "cut off", "4000000000000000");
}

TEST_F(Files, AFailedSaveLosesNothing) {
  const TensorDict tensors{{"x", zeros({100'000}, {.device = "cpu"})}};
  const path file = holding("a.npz", "old");
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{1000, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  std::error_code code;
  try {
    save(tensors, file);
  } catch (const FileSystemError& error) {
    code = error.code();
  }
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  expect(code == std::errc::file_too_large && contents(file) == "old" && folder.files().size() == 1);
}

}  // namespace
}  // namespace plait::test
