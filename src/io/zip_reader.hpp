#pragma once

#include <optional>
#include <vector>

#include "io/archive_source.hpp"
#include "io/fault.hpp"

namespace plait::io {

/// A zip archive whose members are stored or deflated, and claim no more than the file can hold.
class ZipReader {
 public:
  /// `expected` is what the file was taken for, as in "a .npz file".
  ZipReader(RandomInput& file, std::string_view expected);

  RandomInput& file() const { return file_; }
  const std::vector<zip_stat_t>& members() const { return members_; }
  /// Where the contents of a member start in the file, unless it is compressed or empty.
  std::optional<std::uint64_t> position_of(const zip_stat_t& member);

 private:
  friend class MemberInput;

  [[noreturn]] void fail_to_unzip(zip_error_t* error) const;
  void open(std::string_view expected);
  zip_stat_t describe_member(std::size_t index) const;
  void list_members();

  RandomInput& file_;
  std::exception_ptr failure_;
  ArchiveSource source_;
  Archive archive_;
  std::vector<zip_stat_t> members_;
};

/// A member's contents, as libzip gives them.
class MemberInput final : public Input {
 public:
  MemberInput(const ZipReader& archive, const zip_stat_t& member);
  ~MemberInput() override { zip_fclose(file_); }

  /// Returns `read_rest()`, once the member has proved to be of the size and the checksum that it claims.
  template <class F>
  auto read_all(const F& read_rest) {
    try {
      auto result = read_rest();
      check_end();
      return result;
    } catch (const StorageError&) {
      // Only inflating a member shows whether its size is true, and a false one is the file's fault.
      check_some_more();
      throw;
    }
  }

 private:
  /// libzip compares the checksum only when it is asked for more than there is.
  void check_end();
  /// Throws Fault if the member ends too early, as far as a moment's reading can show.
  void check_some_more();
  std::size_t unzip(std::span<char> bytes);
  void fill(std::span<char> bytes, Decoder decode) override;

  const ZipReader& archive_;
  zip_file_t* file_;
};

}  // namespace plait::io
