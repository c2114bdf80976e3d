// Products beyond matmul: einsum, tensordot, outer, addmm, cross and cdist.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

using Words = std::vector<std::string>;

/// The definition of einsum, for a letter on every dimension: one loop over all the letters.
Values summed_products(DType dtype, Ref x, const Words& inputs, const std::string& output) {
  std::string letters = output;
  for (const std::string& input : inputs)
    for (const char letter : input)
      if (letters.find(letter) == std::string::npos) letters += letter;
  Shape sizes;
  sizes.resize(letters.size(), 1);
  for (std::size_t i = 0; i < x.size(); ++i)
    for (std::size_t d = 0; d < inputs[i].size(); ++d)
      if (x[i].shape[d] != 1) sizes[letters.find(inputs[i][d])] = x[i].shape[d];

  const Shape summed(sizes.begin() + output.size(), sizes.end());
  return tabulate(dtype, {sizes.begin(), sizes.begin() + output.size()}, [&](const Shape& kept) {
    uint64_t whole = 0;
    Real sum = 0;
    Real magnitude = 0;
    for_each_place(summed, [&](const Shape& rest) {
      Real product = 1;
      for (std::size_t i = 0; i < x.size(); ++i) {
        Shape place;
        for (const char letter : inputs[i]) {
          const std::size_t d = letters.find(letter);
          place.push_back(d < kept.size() ? kept[d] : rest[d - kept.size()]);
        }
        product *= x[i].at(place);
      }
      if (!is_floating_point(dtype)) whole += bits(product);
      sum += product;
      magnitude += std::fabs(product);
    });
    return is_floating_point(dtype) ? Approx(sum, (2 * x.size() + std::sqrt(count(summed))) * magnitude)
                                    : Approx(whole);
  });
}

struct Equation {
  const char* text;
  std::vector<Shape> shapes;
  /// The same equation, spelled out.
  Words inputs;
  std::string output;
  Takes takes = Takes::numbers;
  bool widens = false;
  bool is_view = false;
};

void check_equation(const Equation& e) {
  std::vector<Argument> arguments;
  for (const Shape& shape : e.shapes) arguments.push_back({shape});
  const auto reference = [&](Ref x) {
    return summed_products(e.widens ? widened(x[0].dtype) : x[0].dtype, x, e.inputs, e.output);
  };
  check({.name = std::string("einsum ") + e.text,
         .arguments = arguments,
         .run = [&](In x) { return einsum(e.text, x); },
         .reference = reference,
         .takes = e.takes,
         .is_view = e.is_view});
}

TEST(Einsum, OfOneOperandIsAViewOrASum) {
  check_equation({"ij->ji", {{2, 3}}, {"ij"}, "ji", Takes::all, false, true});
  check_equation({"aB", {{2, 1}}, {"aB"}, "Ba", Takes::all, false, true});
  check_equation({"ijii->ji", {{2, 3, 2, 2}}, {"ijii"}, "ji", Takes::all, false, true});
  check_equation({"", {{}}, {""}, "", Takes::all, false, true});
  check_equation({"ii", {{3, 3}}, {"ii"}, "", Takes::all, true});
  check_equation({"ij->i", {{3, 1}}, {"ij"}, "i", Takes::all, true});
  check_equation({"...i->i", {{2, 2, 3}}, {"abi"}, "i", Takes::all, true});
  check_equation({"i...i", {{2, 3, 2}}, {"iai"}, "a", Takes::all, true});
}

TEST(Einsum, OfSeveralOperandsMatchesTheDefinition) {
  for (const Equation& equation :
       std::vector<Equation>{{"ij,jk", {{2, 3}, {3, 4}}, {"ij", "jk"}, "ik"},
                             {" i j , j k -> k i ", {{2, 3}, {3, 4}}, {"ij", "jk"}, "ki"},
                             {"i,i", {{5}, {5}}, {"i", "i"}, ""},
                             {"bi,ib->b", {{2, 3}, {3, 2}}, {"bi", "ib"}, "b"},
                             {"i,j->ji", {{2}, {3}}, {"i", "j"}, "ji", Takes::all},
                             {",ij,ij->ij", {{}, {2, 1}, {1, 3}}, {"", "ij", "ij"}, "ij", Takes::all},
                             {"...ij,...jk", {{2, 1, 2, 3}, {2, 3, 2}}, {"abij", "bjk"}, "abik"},
                             {"bqhd,bkhd->bhqk", {{2, 2, 2, 3}, {2, 3, 2, 3}}, {"bqhd", "bkhd"}, "bhqk"},
                             {"iij,jk->ki", {{2, 2, 3}, {3, 2}}, {"iij", "jk"}, "ki"},
                             {"ij,jk", {{2, 1}, {3, 2}}, {"ij", "jk"}, "ik", Takes::all, true},
                             {"ij,j->", {{2, 3}, {3}}, {"ij", "j"}, "", Takes::numbers, true},
                             {"ij,jk", {{2, 0}, {0, 3}}, {"ij", "jk"}, "ik"},
                             {"ij,jk", {{0, 2}, {2, 3}}, {"ij", "jk"}, "ik"},
                             {"bi,bj,ijk->bk", {{2, 3}, {2, 2}, {3, 2, 2}}, {"bi", "bj", "ijk"}, "bk"},
                             {"ia,ib,ic->abc", {{3, 2}, {3, 2}, {3, 2}}, {"ia", "ib", "ic"}, "abc"},
                             {"ab,cd,bc,da", {{2, 3}, {2, 2}, {3, 2}, {2, 2}}, {"ab", "cd", "bc", "da"}, ""},
                             {"bij,bkj->kbi", {{3, 41, 70}, {3, 9, 70}}, {"bij", "bkj"}, "kbi"},
                             {"ij,ji->i", {{95, 97}, {97, 95}}, {"ij", "ji"}, "i"}})
    check_equation(equation);
}

// In the written order, each of these would need terabytes.
TEST(Einsum, ContractsInAnOrderThatStaysSmall) {
  if (on_gpu()) GTEST_SKIP() << "the order does not depend on the device";
  const int64_t n = 1 << 20;
  const Tensor v = ones({n}, {float64});
  const Tensor column = ones({n, 2}, {float64});
  expect_elements(einsum("i,j,i,j", {v, v, v, v}), {Real{n} * n});
  expect_elements(einsum("ia,ja,j->i", {column, column, v}).max(), {2 * n});
}

TEST(Einsum, TakesMoreOperandsThanItComparesAtOnce) {
  if (on_gpu()) GTEST_SKIP() << "the order does not depend on the device";
  std::string equation = "i";
  std::vector<Tensor> operands{tensor({3, 5})};
  for (; operands.size() < 300; equation += ",i") operands.push_back(tensor({1, -1}));
  expect_elements(einsum(equation + "->i", operands), {3, -5});
}

TEST(Einsum, PromotesOnlyWhereNoSumRunsOverTwoOperands) {
  expect_values(einsum("i,j", {tensor({1, 2}), tensor({0.5})}), {float32, {2, 1}, {0.5, 1}});
  EXPECT_ERROR(TypeError, einsum("i,i", {tensor({1, 2}), ones({2})}), "einsum", "int64", "float32");
}

TEST(Einsum, RefusesMalformedEquations) {
  const Tensor x = zeros({2, 3});
  for (const char* text : {"i1", "i.j", "ij..", "ij....", "ij-", "ij>", "ij- >i", "ij->i->j", "ij->i,j", "i\xc3\xa9"})
    EXPECT_ERROR(ValueError, einsum(text, {x}), "einsum", text, "letter");
  EXPECT_ERROR(ValueError, einsum(std::string_view("i\0j", 3), {x}), "i\\x00j", "place 1");
  EXPECT_ERROR(ValueError, einsum("...i...", {x}), "einsum", "second");
  EXPECT_ERROR(ValueError, einsum("ij,jk", {x}), "einsum", "2 operands, not 1");
  EXPECT_ERROR(ValueError, einsum("", {}), "einsum", "not 0");
  EXPECT_ERROR(ValueError, einsum("ij->k", {x}), "einsum", "has k");
  EXPECT_ERROR(ValueError, einsum("ij->ii", {x}), "einsum", "repeats i");
  for (const char* text : {"i", "ijk", "ij...k"}) EXPECT_ERROR(DimensionError, einsum(text, {x}), "einsum", "[2, 3]");
  EXPECT_ERROR(ShapeError, einsum("ii", {x}), "einsum", "2 and 3");
  EXPECT_ERROR(ShapeError, einsum("ij,jk", {x, x}), "einsum", "j has size 2", "3");
  EXPECT_ERROR(ShapeError, einsum("...,...", {x, x.t()}), "einsum", "under");
}

TEST(Tensordot, MatchesTheDefinition) {
  const auto check_form = [](const Shape& a, const Shape& b, const Words& inputs, const char* output, Operation run) {
    const auto reference = [&](Ref x) { return summed_products(x[0].dtype, x, inputs, output); };
    check({"tensordot", {{a}, {b}}, std::move(run), reference, {}, Takes::numbers});
  };
  check_form({2, 3, 2}, {3, 2, 2}, {"aij", "ijb"}, "ab", [](In x) { return tensordot(x[0], x[1]); });
  check_form({2}, {3, 1}, {"a", "bc"}, "abc", [](In x) { return tensordot(x[0], x[1], 0); });
  check_form({2, 1}, {3, 2}, {"ai", "ib"}, "ab", [](In x) { return tensordot(x[0], x[1], 1); });
  check_form({3, 2, 4}, {4, 2, 3}, {"iaj", "jbi"}, "ab", [](In x) { return tensordot(x[0], x[1], {-1, 0}, {0, 2}); });
  const Tensor x = zeros({2, 3});
  EXPECT_ERROR(ShapeError, tensordot(x, x, 1), "tensordot", "[2, 3]");
  EXPECT_ERROR(DimensionError, tensordot(x, x, 3), "tensordot", "3");
  EXPECT_ERROR(DimensionError, tensordot(x, x, -1), "tensordot", "-1");
  EXPECT_ERROR(DimensionError, tensordot(x, x, {0, 0}, {0, 1}), "tensordot");
  EXPECT_ERROR(ValueError, tensordot(x, x, {0, 1}, {0}), "tensordot", "[0, 1]");
}

TEST(Outer, MultipliesEveryPair) {
  for (const int64_t n : {0, 3, 3001})
    check({"outer",
           {{{n}}, {{3}}},
           [](In x) { return x[0].outer(x[1]); },
           [](Ref x) {
             return summed_products(x[0].dtype, x, {"i", "j"}, "ij");
           }});
  EXPECT_ERROR(DimensionError, outer(zeros({1, 2}), zeros({2})), "outer", "[1, 2]");
}

TEST(Addmm, ScalesAndAdds) {
  for (const auto& [beta, alpha] : {std::pair{1, 1}, {2, -3}, {0, 2}, {2, 0}}) {
    const AddmmOptions options{beta, alpha};
    const auto reference = [&](Ref x) {
      const Values product = summed_products(float64, {x[1], x[2]}, {"ij", "jk"}, "ik");
      return tabulate(x[0].dtype, product.shape, [&](const Shape& place) {
        const Real y = options.beta.to<double>() * x[0].at(place) + options.alpha.to<double>() * product.at(place);
        return is_floating_point(x[0].dtype) ? Approx(y, 1000) : Approx(y);
      });
    };
    for (const Shape& shape : {Shape{2, 4}, Shape{4}})
      check({"addmm " + std::to_string(beta) + std::to_string(alpha),
             {{shape}, {{2, 3}}, {{3, 4}}},
             [&](In x) { return addmm(x[0], x[1], x[2], options); },
             reference,
             [&](In x) { return x[0].addmm_(x[1], x[2], options); },
             Takes::numbers});
  }
  const Tensor x = full({1, 1}, 3.);
  expect_elements(addmm(tensor(kNaN), x, x, {.beta = 0}), {9});
  const Operation onto_itself = [](In in) {
    const Tensor y = in[0].clone();
    return y.addmm_(y, y);
  };
  EXPECT_EQ(on_gpu() ? "" : gradient_difference(onto_itself, {{float64, {2, 2}, {1, 2, 3, 4}}}), "");
  EXPECT_ERROR(ShapeError, addmm(zeros({2, 1}), x, x), "addmm", "[2, 1]", "[1, 1]");
  EXPECT_ERROR(DimensionError, addmm(x, x[0], x), "addmm");
  EXPECT_ERROR(TypeError, addmm(x.to(float64), x, x), "addmm", "float64");
  EXPECT_ERROR(TypeError, addmm(x.to(int64), x.to(int64), x.to(int64), {.alpha = 0.5}), "addmm", "0.5");
}

TEST(Cross, MatchesTheDefinition) {
  const auto check_cross = [](const Shape& a, const Shape& b, std::optional<Dim> dim, std::size_t d) {
    const auto reference = [&](Ref x) {
      return tabulate(x[0].dtype, broadcast(a, b), [&](const Shape& place) {
        Shape next = place;
        Shape last = place;
        next[d] = (place[d] + 1) % 3;
        last[d] = (place[d] + 2) % 3;
        const Real y = x[0].at(next) * x[1].at(last) - x[0].at(last) * x[1].at(next);
        return is_floating_point(x[0].dtype) ? Approx(y, 64) : Approx(y);
      });
    };
    check({"cross", {{a}, {b}}, [&](In x) { return x[0].cross(x[1], dim); }, reference, {}, Takes::numbers});
  };
  check_cross({3}, {3}, {}, 0);
  check_cross({2, 3, 3}, {1, 3, 3}, {}, 1);
  check_cross({3, 3}, {1, 3}, -1, 1);
  check_cross({9001, 3}, {9001, 3}, 1, 1);
  EXPECT_ERROR(ShapeError, cross(zeros({2}), zeros({2})), "cross", "[2]");
  EXPECT_ERROR(ShapeError, cross(zeros({3}), zeros({1})), "cross", "[1]");
  EXPECT_ERROR(ShapeError, cross(zeros({2, 3}), zeros({4, 3})), "cross", "[4, 3]");
  EXPECT_ERROR(DimensionError, cross(zeros({3}), zeros({3, 3})), "cross");
}

constexpr CdistOptions kByProduct{"use_mm_for_euclid_dist"};

/// Each has a relative error of at most `ulps`.
Values distances(const Values& a, const Values& b, double p, Real ulps) {
  Shape shape = broadcast({a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2});
  shape.push_back(a.shape[a.rank() - 2]);
  shape.push_back(b.shape[b.rank() - 2]);
  return tabulate(a.dtype, shape, [&](const Shape& place) {
    Shape from = place;
    Shape to = place;
    to[to.size() - 2] = place.back();
    Real y = 0;
    for (int64_t k = 0; k < a.shape.back(); ++k) {
      from.back() = to.back() = k;
      const Real gap = std::fabs(a.at(from) - b.at(to));
      y = p == kInf ? std::max(y, gap) : y + (p == 0 ? gap != 0 : p == 2 ? gap * gap : std::pow(gap, Real{p}));
    }
    if (p != 0 && p != kInf) y = std::pow(y, 1 / Real{p});
    return Approx(y, ulps * y);
  });
}

void check_cdist(const Shape& a, const Shape& b, double p, CdistOptions options = {}) {
  check({"cdist " + std::to_string(p) + std::string(options.compute_mode),
         {{a}, {b}},
         [&](In x) { return cdist(x[0], x[1], p, options); },
         [&](Ref x) { return distances(x[0], x[1], p, 64); },
         {},
         Takes::floats});
}

TEST(Cdist, MatchesTheDefinition) {
  for (const double p : {0., 0.5, 1., 2., 3., kInf}) {
    check_cdist({2, 1, 2, 3}, {2, 3, 3}, p);
    check_cdist({2, 0}, {3, 0}, p);
    check_cdist({0, 2}, {3, 2}, p);
    check_cdist({41, 7}, {37, 7}, p);
  }
  check_cdist({2, 1, 2, 3}, {2, 3, 3}, 2, kByProduct);
  check_cdist({0, 2}, {3, 2}, 2, kByProduct);
  check_cdist({3, 90, 1}, {3, 70, 1}, 2, kByProduct);
  check_cdist({2, 40, 33}, {35, 33}, 2);
}

TEST(Cdist, IsAccurateForNearPointsFarFromTheOrigin) {
  if (!is_sampled("cdist of near points")) GTEST_SKIP();
  Rng rng;
  // Near pairs are few among spread points, and most of them in two tight clusters.
  for (const double spread : {100., 0.01}) {
    Values a = draw(rng, float32, {40, 64}, {-spread, spread});
    for (std::size_t i = 0; i < a.data.size(); ++i) a.data[i] = held(float32, a.data[i] + (i < 1280 ? 900 : 1100));
    Values b = a;
    for (std::size_t i = 0; i < b.data.size(); i += 128) b.data[i] = held(float32, b.data[i] + 0.001);
    expect_values(cdist(to_tensor(a), to_tensor(b)), distances(a, b, 2, 64));
  }
}

TEST(Cdist, HasNoSlopeAtADistanceOfZero) {
  if (!is_sampled("cdist at zero")) GTEST_SKIP();
  for (const double p : {0.5, 1., 2., 3., kInf}) {
    for (const CdistOptions options : {CdistOptions(), kByProduct}) {
      const Tensor x = tensor({{1., 5.}, {3., 5.}}, {.requires_grad = true});
      const Tensor slope = autograd::grad({cdist(x, x, p, options).sum()}, {x}, {.create_graph = true})[0];
      expect_close(slope, {-2, 0, 2, 0});
      if (p == 2) expect_close(autograd::grad({slope(0, 1)}, {x})[0], {0, 1, 0, -1});
    }
  }
  const Tensor x = tensor({{0., kInf}, {kNaN, 0.}, {3., 4.}});
  for (const CdistOptions options : {CdistOptions(), kByProduct})
    expect_close(cdist(x, zeros({1, 2}), 2, options), {kInf, kNaN, 5});
}

TEST(Cdist, RefusesArgumentsThatDoNotFit) {
  const Tensor x = zeros({2, 3});
  EXPECT_ERROR(DimensionError, cdist(x, x[0]), "cdist", "[3]");
  EXPECT_ERROR(ShapeError, cdist(x, x.t()), "cdist", "[3, 2]");
  EXPECT_ERROR(ShapeError, cdist(zeros({2, 1, 1}), zeros({3, 1, 1})), "cdist");
  for (const double p : {-1., kNaN}) EXPECT_ERROR(ValueError, cdist(x, x, p), "cdist", "at least 0");
  EXPECT_ERROR(ValueError, cdist(x, x, 2, {"fast"}), "cdist", "fast");
}

}  // namespace
}  // namespace plait::test
