// The C++ interface to .pt files, streams and shards. tests/python/test_pt_*.py check the format itself.

#include <fstream>
#include <sstream>

#include <gtest/gtest.h>

#include <plait/plait.hpp>

#include "backends/gpu/scratch_folder.hpp"
#include "support/expect.hpp"

namespace plait::test {
namespace {

class PtFiles : public testing::Test {
 protected:
  std::filesystem::path at(const char* name) const { return folder.path() / name; }

  gpu::test::ScratchFolder folder;
};

TEST_F(PtFiles, KeepViewsOfOneStorage) {
  const Tensor all = arange(6.0);
  save({{"all", all}, {"part", all.view({2, 3}).t().narrow(0, 1, 2)}}, at("model.ckpt"));
  const TensorDict loaded = load_dict(at("model.ckpt"), {.device = all.device()});
  expect(loaded["all"].storage() == loaded["part"].storage());
  expect(loaded["part"].strides() == Shape{1, 3} && loaded["part"].offset() == 1);
  expect_elements(loaded["part"], {1, 4, 2, 5});
  EXPECT_ERROR(ValueError, load(at("model.ckpt")), "load_dict");
}

TEST_F(PtFiles, HoldACheckpoint) {
  save_checkpoint({{"model", TensorDict{{"w", tensor({1.5})}}}, {"epoch", 3}, {"name", "é"}, {"best", std::nullopt}},
                  at("run.pt"));
  const Checkpoint loaded = load_checkpoint(at("run.pt"));
  expect_elements(TensorDict(loaded["model"])["w"], {1.5});
  expect(loaded["epoch"].item<int>() == 3 && loaded["name"].text() == "é");
  expect(loaded["best"].kind() == Checkpoint::Kind::none);
  EXPECT_EQ(load_checkpoint(at("run.pt"), {.names = std::vector<std::string>{"epoch"}}).size(), 1);
  EXPECT_ERROR(ValueError, load_dict(at("run.pt")), "load_checkpoint");
}

TEST_F(PtFiles, StreamsAreUsedFromWhereTheyStand) {
  for (const FileFormat format : {FileFormat::pt, FileFormat::npz, FileFormat::safetensors}) {
    std::stringstream stream;
    stream << "start";
    save({{"a", tensor({1, 2})}, {"b", tensor({3})}}, stream, {.format = format});
    stream.seekg(5);
    const TensorDict loaded = load_dict(stream, {.names = std::vector<std::string>{"b"}});
    EXPECT_EQ(loaded.size(), 1);
    expect_elements(loaded["b"], {3});
    EXPECT_ERROR(FileError, load_dict(stream), "at its end");
  }
  std::ifstream missing(at("missing"));
  EXPECT_ERROR(FileError, load(missing), "not open");
}

TEST_F(PtFiles, MapLocationIsGivenEachStorageOnce) {
  const Tensor all = arange(4, {.device = "cpu"});
  save({{"a", all}, {"b", all.narrow(0, 2, 2)}}, at("a.pt"));
  std::string locations;
  const auto doubled = [&](const Tensor& storage, const std::string& location) {
    locations += location;
    return storage * 2;
  };
  expect_elements(load_dict(at("a.pt"), {.map_location = doubled})["b"], {4, 6});
  EXPECT_EQ(locations, "cpu");
}

TEST_F(PtFiles, MappedShardsTakePrivateWrites) {
  save({{"a", tensor({1.0})}}, at("1.safetensors"));
  save({{"b", tensor({2.0})}}, at("2.bin"));
  std::ofstream(at("model.index.json")) << R"({"weight_map": {"a": "1.safetensors", "b": "2.bin"}})";
  for (int round = 0; round < 2; ++round) {
    const TensorDict loaded = load_dict(folder.path(), {.mmap = true});
    expect_elements(loaded["a"].add_(1), {2});
    expect_elements(loaded["b"].add_(1), {3});
  }
}

TEST(Float8, ElementsRoundAndOverflow) {
  EXPECT_EQ(Float8<float8_e4m3fn>(17.F).bits, 0x58);  // a tie, to 16
  EXPECT_EQ(static_cast<float>(Float8<float8_e4m3fn>(1e9F)), 448);
  EXPECT_EQ(Float8<float8_e5m2>(61440.F).bits, 0x7c);
  EXPECT_EQ(Float8<float8_e4m3fnuz>(-0.F).bits, 0);
  expect_elements(tensor({0.3, 500.0}).to(float8_e5m2).to(float32), {0.3125, 512});
}

}  // namespace
}  // namespace plait::test
