// The input is a .npy file.

#include <algorithm>

#include <plait/plait.hpp>

#include "fuzz/files.hpp"
#include "fuzz/target.hpp"

namespace plait::fuzz {
namespace {

// In a header that loads, only the byte order can hold a '>', and only the memory order a "True".
void check_npy_elements(const Tensor& tensor, std::string_view file) {
  const std::size_t width = tensor.element_size();
  require(tensor.numel() * width < file.size(), "the file has room for the elements");
  const std::string_view preamble = file.substr(0, file.size() - tensor.numel() * width);
  const std::string_view header = preamble.substr(file[6] == 1 ? 10 : 12);
  std::string elements(file.substr(preamble.size()));
  if (header.find('>') != std::string_view::npos)
    for (auto element = elements.begin(); element != elements.end(); element += width)
      std::reverse(element, element + width);
  const bool is_fortran_order = header.find("True") != std::string_view::npos;
  require(holds_elements(is_fortran_order ? tensor.T() : tensor, elements), "the elements are those of the file");
}

bool check_npy(std::string_view input) {
  const auto tensor = unless_refused<FileError>([&] { return load(file_holding("given.npy", input)); });
  if (!tensor) return false;
  check_npy_elements(*tensor, input);
  save(*tensor, scratch_path("saved.npy"));
  require(are_same(load(scratch_path("saved.npy")), *tensor), "what loads is saved and loads the same");
  return true;
}

std::string npy_file(char version, const std::string& header, const char* elements) {
  return std::string("\x93NUMPY") + version + '\0' + little_endian(header.size(), version == 1 ? 2 : 4) + header +
         elements;
}

}  // namespace

Target npy_target() {
  std::string deepest;
  for (int d = 0; d < max_rank; ++d) deepest += "1,";
  std::vector<std::string> seeds{
      npy_file(1, R"({"shape":(2L,1,3L),u'fortran_order':True,'descr':'>i2'})", "123456789abc"),
      npy_file(2, "{'descr': '>d', 'fortran_order': False, 'shape': ()}\n", "12345678"),
      npy_file(3, "{'descr': 'float32', 'fortran_order': True, 'shape': (0, 576460752303423488)}", ""),
      npy_file(1, "{'descr': '>u4', 'fortran_order': True, 'shape': (" + deepest + ")}", "1234")};
  for (const auto& [name, tensor] : sample_tensors()) {
    save(tensor, scratch_path("saved.npy"));
    seeds.push_back(contents_of(scratch_path("saved.npy")));
  }
  return {"npy",
          check_npy,
          seeds,
          {"\x93NUMPY",
           "'descr'",
           "'fortran_order'",
           "'shape'",
           "True",
           "False",
           "'>f8'",
           "'|b1'",
           "'|O'",
           "'<U1'",
           "[(",
           "0,",
           "1,",
           "-1",
           "4294967296,",
           "9223372036854775807,",
           "18446744073709551616",
           "PK\3\4",
           "\x80\4",
           "version "}};
}

}  // namespace plait::fuzz
