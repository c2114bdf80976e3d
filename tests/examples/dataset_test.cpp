#include "dataset.hpp"

#include <gtest/gtest.h>
#include <zlib.h>

#include <cstdlib>
#include <fstream>
#include <iterator>
#include <stdexcept>

namespace {

namespace fs = std::filesystem;
using Bytes = std::vector<std::uint8_t>;

constexpr const char* kImages = "train-images-idx3-ubyte";
constexpr const char* kLabels = "train-labels-idx1-ubyte";

Bytes idx(const std::vector<std::uint32_t>& sizes, const Bytes& elements) {
  Bytes bytes{0, 0, 8, static_cast<std::uint8_t>(sizes.size())};
  for (const std::uint32_t size : sizes) {
    for (const int shift : {24, 16, 8, 0}) bytes.push_back(size >> shift);
  }
  std::copy(elements.begin(), elements.end(), std::back_inserter(bytes));
  return bytes;
}

Bytes pixels(std::size_t images) {
  Bytes bytes(images * dataset::kPixels);
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = i * i % 251;
  return bytes;
}

/// Starts with a sound pair of plain files of three images.
class Dataset : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = fs::temp_directory_path() / "plait dataset XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder_ = name;
    write(kImages, images_);
    write(kLabels, labels_);
  }
  void TearDown() override { fs::remove_all(folder_); }

  void write(const std::string& name, const Bytes& bytes) const {
    std::ofstream(folder_ / name, std::ios::binary).write(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }

  [[nodiscard]] Bytes gzip(const Bytes& bytes) const {
    const fs::path path = folder_ / "scratch";
    gzFile file = gzopen(path.c_str(), "wb");
    gzwrite(file, bytes.data(), bytes.size());
    gzclose(file);
    std::ifstream in(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(in), {}};
  }

  void expect_error(const std::string& file, const std::string& reason) const {
    try {
      (void)dataset::read(folder_, "train");
      ADD_FAILURE() << "no error for " << file << ": " << reason;
    } catch (const std::runtime_error& error) {
      EXPECT_PRED_FORMAT2(testing::IsSubstring, file, error.what());
      EXPECT_PRED_FORMAT2(testing::IsSubstring, reason, error.what());
    }
  }

  fs::path folder_;
  const Bytes images_ = idx({3, 28, 28}, pixels(3));
  const Bytes labels_ = idx({3}, {9, 0, 4});
};

TEST_F(Dataset, ReadsEverySpellingPlainOrGzipped) {
  fs::remove(folder_ / kImages);
  for (const char* name : {"train-images-idx3-ubyte", "train-images-idx3-ubyte.gz", "train-images.idx3-ubyte",
                           "train-images.idx3-ubyte.gz"}) {
    // Browsers unpack a download without renaming it, so the name says nothing about the content.
    for (const Bytes& content : {images_, gzip(images_)}) {
      write(name, content);
      const dataset::Images data = dataset::read(folder_, "train");
      EXPECT_EQ(data.pixels, pixels(3)) << name;
      EXPECT_EQ(data.labels, (Bytes{9, 0, 4})) << name;
    }
    fs::remove(folder_ / name);
  }
}

TEST_F(Dataset, ReadsMoreThanOneChunk) {
  write(kImages, gzip(idx({3000, 28, 28}, pixels(3000))));
  write(kLabels, idx({3000}, Bytes(3000, 7)));
  EXPECT_EQ(dataset::read(folder_, "train").pixels, pixels(3000));
}

TEST_F(Dataset, PassesOverAFolderWithAFilesName) {
  fs::rename(folder_ / kImages, folder_ / "train-images.idx3-ubyte");
  fs::create_directory(folder_ / kImages);
  EXPECT_EQ(dataset::read(folder_, "train").pixels, pixels(3));
}

TEST_F(Dataset, NamesAMissingFileAndTheCure) {
  fs::remove(folder_ / kLabels);
  expect_error(kLabels, "--data");
  fs::remove_all(folder_);
  expect_error(kImages, folder_);
}

TEST_F(Dataset, RefusesAFileCutOffAnywhere) {
  for (const Bytes& whole : {images_, gzip(images_)}) {
    for (auto end = whole.begin(); end != whole.end(); ++end) {
      write(kImages, {whole.begin(), end});
      expect_error(kImages, "cut off");
    }
  }
}

TEST_F(Dataset, RefusesAWrongChecksum) {
  Bytes bytes = gzip(images_);
  bytes[bytes.size() - 8] ^= 1;
  write(kImages, bytes);
  expect_error(kImages, "corrupt");
}

TEST_F(Dataset, RefusesAnotherKindOfFile) {
  for (const Bytes& bytes : {labels_, Bytes{'<', 'h', 't', 'm', 'l', '>'}}) {
    write(kImages, bytes);
    expect_error(kImages, "not an IDX file");
  }
}

TEST_F(Dataset, DoesNotAllocateWhatAHeaderClaims) {
  write(kImages, idx({UINT32_MAX, 28, 28}, pixels(3)));
  write(kLabels, idx({UINT32_MAX}, {9, 0, 4}));
  expect_error(kImages, "cut off after 2352 of 3367254359280 bytes");
}

TEST_F(Dataset, RefusesImagesThatDoNotFit) {
  write(kImages, idx({3, 28, 28}, pixels(4)));
  expect_error(kImages, "more than the 2352 bytes");
  write(kImages, idx({3, 14, 56}, pixels(3)));
  expect_error(kImages, "14x56, not 28x28");
  write(kImages, idx({0, 28, 28}, {}));
  expect_error(kImages, "no images");
}

TEST_F(Dataset, RefusesLabelsThatDoNotFit) {
  write(kLabels, idx({2}, {9, 0}));
  expect_error(kLabels, "2 labels for 3 images");
  write(kLabels, idx({3}, {9, 10, 4}));
  expect_error(kLabels, "label 10");
}

}  // namespace
