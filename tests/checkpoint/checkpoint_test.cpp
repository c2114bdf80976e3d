#include <gtest/gtest.h>

#include <cmath>
#include <sstream>

#include <plait/plait.hpp>

#include "backends/gpu/scratch_folder.hpp"
#include "support/expect.hpp"

namespace plait::test {
namespace {

namespace fs = std::filesystem;

std::string printed(const Checkpoint& checkpoint) {
  std::ostringstream out;
  out << checkpoint;
  return out.str();
}

struct Checkpoints : testing::Test {
  Checkpoint through_file(const Checkpoint& checkpoint, const char* name = "a.safetensors") const {
    save_checkpoint(checkpoint, folder.path() / name);
    return load_checkpoint(folder.path() / name);
  }

  Checkpoint with_outline(const std::string& outline, const TensorDict& tensors = {}) const {
    save(tensors, path, {.metadata = {{"plait.checkpoint", outline}}});
    return load_checkpoint(path);
  }

  Checkpoint with_state(const std::string& state, const TensorDict& tensors = {}) const {
    return with_outline(R"({"version":2,"state":)" + state + "}", tensors);
  }

  gpu::test::ScratchFolder folder;
  fs::path path = folder.path() / "a.safetensors";
};

TEST_F(Checkpoints, HoldPlainValuesInEitherFormat) {
  Checkpoint state{{"epoch", 30},
                   {"best", 0.25F},
                   {"done", false},
                   {"name", "first"},
                   {"seed", UINT64_MAX},
                   {"losses", std::vector{1.0, -0.0, HUGE_VAL}},
                   {"nothing", std::nullopt},
                   {"a/b", {}},
                   {"mixed", Checkpoint::tuple({1, "two", Checkpoint::list({})})},
                   {"model", {{"w", arange(3)}}}};
  state["by number"][7] = "seven";
  for (const char* name : {"a.safetensors", "a.npz"}) {
    const Checkpoint loaded = through_file(state, name);
    EXPECT_EQ(printed(loaded),
              "{'epoch': 30, 'best': 0.25, 'done': False, 'name': 'first', 'seed': 18446744073709551615, 'losses': "
              "[1.0, -0.0, inf], 'nothing': None, 'a/b': {}, 'mixed': (1, 'two', []), 'model': {'w': Tensor(shape=[3], "
              "dtype=int64, device=cpu, numel=3)}, 'by number': {7: 'seven'}}");
    expect(loaded["epoch"].item<int>() == 30 && loaded["name"].text() == "first" &&
           loaded["mixed"][0].item<int>() == 1);
    expect(loaded["losses"].to_vector<double>() == std::vector{1.0, 0.0, HUGE_VAL});
    expect_elements(loaded["model"]["w"], {0, 1, 2});
    expect_elements(load_dict(folder.path() / name)["model/w"], {0, 1, 2});
  }
  const std::string not_utf8("\xff\0a", 3);
  expect(through_file({{not_utf8, {{"w", ones({1})}, {"text", not_utf8}}}})[not_utf8]["text"].text() == not_utf8);
}

TEST_F(Checkpoints, KeepTheCallersMetadata) {
  save_checkpoint({{"epoch", 1}}, path, {.metadata = {{"note", "mine"}}});
  expect(load_metadata(path).at("note") == "mine" && load_checkpoint(path).size() == 1);
  EXPECT_ERROR(ValueError, save_checkpoint({}, path, {.metadata = {{"plait.checkpoint", ""}}}), "plait.checkpoint");
  EXPECT_ERROR(ValueError, save_checkpoint({}, folder.path() / "a.npy"), ".safetensors");
  EXPECT_ERROR(ValueError, save_checkpoint({{"a", {{"b", Tensor()}}}}, path), "'a/b' is undefined");
}

TEST(CheckpointParts, AreValuesThatRefuseWrongUses) {
  Checkpoint first{{"a", {{"b", 1}}}, {"list", std::vector{1, 2}}};
  const Checkpoint second = first;
  first["a"]["b"] = first["list"];
  expect(first.erase("list") && !first.erase("list"));
  first = std::move(first["a"]);
  EXPECT_EQ(printed(first), "{'b': [1, 2]}");
  EXPECT_EQ(printed(second), "{'a': {'b': 1}, 'list': [1, 2]}");
  EXPECT_ERROR(ValueError, second["c"], "no 'c'");
  EXPECT_ERROR(IndexError, second["list"][2], "place 2");
  EXPECT_ERROR(TypeError, second["list"]["a"], "a list, not a dictionary");
  EXPECT_ERROR(TypeError, second["a"]["b"].text(), "a number, not a string");
  EXPECT_ERROR(TypeError, first["epoch"].item<int>(), "may be missing");
  EXPECT_ERROR(ValueError, (Checkpoint{{"a", 1}, {"a", 2}}), "twice");
  const TensorDict flat = second;
  expect(flat.size() == 3 && flat["a.b"].item<int>() == 1 && flat["list.1"].item<int>() == 2);
}

TEST_F(Checkpoints, GiveBackTheStatesThatTheyWereGiven) {
  const Tensor p = ones({2});
  optim::Adam optimizer({p}, {.betas = {0.5, 0.75}});
  const optim::StepLR scheduler(optimizer, 2);
  p.set_grad(ones({2}));
  optimizer.step();
  TensorDict extended = scheduler.state_dict();
  extended.set("best", tensor(1.5F));
  const TensorDict lookalike{{"param_groups.0.param_count", full({}, 1)}, {"state.5.a", p}};
  for (const TensorDict& given : {optimizer.state_dict(), extended, lookalike}) {
    const TensorDict loaded = through_file(given);
    expect(loaded.size() == given.size());
    for (const auto& [name, value] : given) expect(loaded[name].dtype() == value.dtype() && equal(loaded[name], value));
  }
  EXPECT_EQ(printed(through_file(optimizer.state_dict())["param_groups"][0]["betas"]), "(0.5, 0.75)");
}

TEST_F(Checkpoints, StopAtTheLimitOfDepth) {
  Checkpoint deep = 1;
  for (int depth = 0; depth < 64; ++depth) {
    deep = depth % 2 == 0 ? Checkpoint{{"a", deep}} : Checkpoint::tuple({deep});
    deep.set_python_type("some type");
  }
  EXPECT_EQ(printed(through_file(deep)), printed(deep));
  EXPECT_ERROR(ValueError, through_file(Checkpoint::list({deep})), "nested more than 64");
  for (const std::size_t depth : {65, 100'000})
    EXPECT_ERROR(FileError, with_state(std::string(depth, '[') + std::string(depth, ']')), "nested more than 64");
}

TEST_F(Checkpoints, ThatAreDamagedAreRefused) {
  const std::pair<const char*, const char*> states[] = {
      {"[1", "not valid JSON"},
      {"NaN", "not valid JSON"},
      {"[\n]", "control character"},
      {"{}", "one member"},
      {R"(1,"more":2)", "too many members"},
      {R"({"set":[]})", "'set' has no meaning"},
      {R"({"tuple":3})", "'tuple' has no meaning"},
      {R"({"float":"1"})", "no float"},
      {R"({"bytes":[-1]})", "a byte"},
      {R"({"tensor":"w"})", "'w' is missing"},
      {R"({"dict":[[1]]})", "not a key and a value"},
      {R"({"dict":[[[],1]]})", "not a key and a value"},
      {R"({"dict":[["a",1],["a",2]]})", "a key twice"},
      {R"({"type":"a","value":{"type":"b","value":1}})", "two types"}};
  for (const auto& [state, words] : states) EXPECT_ERROR(FileError, with_state(state), "a.safetensors", words);
  const TensorDict one{{"w", ones({1})}};
  EXPECT_ERROR(FileError, with_state("null", one), "no place for the tensor 'w'");
  EXPECT_ERROR(FileError, with_state(R"([{"tensor":"w"},{"tensor":"w"}])", one), "two places");
  EXPECT_ERROR(FileError, with_outline(R"({"version":3,"state":{"set":[]}})"), "version 3", "upgrade plait");
  EXPECT_ERROR(FileError, with_outline(R"({"version":"2","state":1})"), "version");
  for (const char* first_version : {"", R"(["a)", R"("\u12")", R"("a\)", R"("\ud800)"})
    EXPECT_ERROR(FileError, with_outline(first_version), "damaged");
  save({{"optimizer/param_groups.0.param_count", full({}, 1 << 23)}}, path);
  EXPECT_ERROR(FileError, load_checkpoint(path), "parameters");
}

TEST(Version1, PythonsValuesAreReadInCpp) {
  const Checkpoint values = load_checkpoint(PLAIT_VERSION_1 "/python.safetensors")["values"];
  EXPECT_EQ(printed(values["floats"]), "[0.1, -0.0, 1.0, 5e-324, 1.7976931348623157e+308, 1e+22, inf, -inf, nan]");
  EXPECT_EQ(printed(values["others"]), "(None, True, False, (), [], {})");
  expect(values["integers"][1].item<std::int64_t>() == INT64_MIN);
  expect(values["integers"][4].item<std::uint64_t>() == UINT64_MAX);
  EXPECT_EQ(values["integers"][6].text(), "1180591620717411303424");
  EXPECT_EQ(values["texts"][3].text(), std::string("é\0\n🙂", 8));
  expect(values["keys"].size() == 8 && values["tensors"].size() == 14);
  expect_elements(values["keys"][0], {1, 1});
  expect_elements(values["keys"]["0"], {0, 1, 2});
}

TEST(Version1, AnArchiveFromCppResumes) {
  Checkpoint saved = load_checkpoint(PLAIT_VERSION_1 "/cpp.npz");
  const Tensor p = saved["model"]["weight"];
  optim::AdamW optimizer({p});
  optim::StepLR scheduler(optimizer, 1, {.gamma = 0.5});
  optimizer.load_state_dict(saved["optimizer"]);
  scheduler.load_state_dict(saved["scheduler"]);
  scheduler.step();
  expect(optimizer.lr() == 0.125 && scheduler.last_epoch() == 2);
  expect_close(optimizer.state(p)["exp_avg"], {0.1, 0.1});
  expect_elements(saved["model"]["a/b"], {0, 1, 2});
  expect(TensorDict(saved["empty"]).empty());
}

}  // namespace
}  // namespace plait::test
