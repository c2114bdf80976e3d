// The generator for x86-64 with AVX2 and F16C, in the System V calling convention.
//
// A vector holds 8 lanes of 32 bits or 4 of 64. A bool is a lane of ones or zeros, a bfloat16 is the float32 of its
// value, a uint8 is an int32, and float16 lies packed in the low half.

#include <immintrin.h>

#include <algorithm>

#define XBYAK_NO_OP_NAMES
#include <xbyak/xbyak.h>

#include "backends/cpu/jit/assemble.hpp"
#include "backends/cpu/jit/registers.hpp"

namespace plait::cpu::jit {
namespace {

using Xbyak::Address;
using Xbyak::Label;
using Xbyak::Reg64;
using Xbyak::Xmm;
using Xbyak::Ymm;

constexpr int kVectorBytes = 32;
// The last three vector registers are scratch.
constexpr int kValueRegisters = 13;
// Keeps the frame under a page, so that it cannot step over a stack's guard.
constexpr int kMostFixed = 100;
// The other general registers hold the arguments, the column and its bound.
constexpr int kPointers[] = {Reg64::R8,  Reg64::R9,  Reg64::R10, Reg64::R11, Reg64::RBX,
                             Reg64::RBP, Reg64::R12, Reg64::R13, Reg64::R14, Reg64::R15};
constexpr int kFirstCalleeSaved = 4;

bool is_array(const Step& step) { return step.memory != Memory::none && step.memory != Memory::column; }
bool is_store(const Step& step) { return step.memory != Memory::none && step.op != Op::load; }

Xmm low(const Ymm& vector) { return Xmm(vector.getIdx()); }

/// The instructions of single steps.
class Steps : public Xbyak::CodeGenerator {
 protected:
  /// Lays down the numbers that steps need, ahead of any code.
  Steps(std::byte* pages, bool wide) : CodeGenerator(kMostCodeBytes, pages), wide_(wide) {
    const auto lay = [&](Label& label, std::uint32_t of_32_bits, std::uint64_t of_64_bits = 0) {
      L(label);
      for (int i = 0; i < kVectorBytes / 8; ++i) dq(wide ? of_64_bits : of_32_bits * 0x100000001U);
    };
    lay(zero_, 0);
    lay(one_, 0x3f800000, 0x3ff0000000000000);
    lay(sign_, 0x80000000, 0x8000000000000000);
    lay(size_bits_, 0x7fffffff, 0x7fffffffffffffff);
    lay(low_bit_, 1);
    lay(under_half_, 0x7fff);
    lay(high_half_, 0xffff0000);
    lay(nan_, 0x7fc00000);
  }

  int lanes() const { return wide_ ? 4 : 8; }

  /// With `single`, every lane gets the one element.
  void load(const Ymm& to, DType dtype, const Address& from, bool single) {
    const std::size_t size = element_size(dtype);
    if (size >= 4) return !single ? vmovups(to, from) : size == 4 ? vbroadcastss(to, from) : vbroadcastsd(to, from);
    const Xmm half = low(to);
    if (single) size == 2 ? vpbroadcastw(half, from) : vpbroadcastb(half, from);
    const Xbyak::Operand& packed = single ? static_cast<const Xbyak::Operand&>(half) : from;
    if (dtype == float16) return vmovdqu(half, packed);
    if (dtype == bfloat16) {
      vpmovzxwd(to, packed);
      return vpslld(to, to, 16);
    }
    wide_ ? vpmovzxbq(to, packed) : vpmovzxbd(to, packed);
    if (dtype == bool_) wide_ ? vpcmpgtq(to, to, number(zero_)) : vpcmpgtd(to, to, number(zero_));
  }

  /// The second half starts an element early, so that nothing after the last one is read.
  void load_alternate(const Ymm& to, const Xbyak::RegExp& from) {
    vmovups(to, ptr[from]);
    vshufps(to, to, ptr[from + 7 * sizeof(float)], _MM_SHUFFLE(3, 1, 2, 0));
    vpermpd(to, to, _MM_SHUFFLE(3, 1, 2, 0));
  }

  void store(const Address& to, DType dtype, const Ymm& from, bool single) {
    if (element_size(dtype) >= 4)
      return !single ? vmovups(to, from) : wide_ ? vmovsd(to, low(from)) : vmovss(to, low(from));
    const Xmm packed = dtype == float16 ? low(from) : xmm14;
    if (dtype == bfloat16) vpsrad(ymm14, from, 16);
    if (dtype != float16) {
      const Ymm& whole = dtype == bfloat16 ? ymm14 : from;
      vextracti128(xmm15, whole, 1);
      vpackssdw(packed, low(whole), xmm15);
    }
    if (dtype != bool_) return single ? vpextrw(to, packed, 0) : vmovdqu(to, packed);
    vpacksswb(packed, packed, packed);
    if (wide_) vpacksswb(packed, packed, packed);
    vpabsb(packed, packed);
    single ? vpextrb(to, packed, 0) : wide_ ? vmovd(to, packed) : vmovq(to, packed);
  }

  void cast(const Ymm& out, DType to, const Ymm& a, DType from) {
    if (from == to || from == bfloat16) return vmovaps(out, a);
    if (from == bool_) return vandps(out, a, number(one_));
    if (from == float16) return vcvtph2ps(out, low(a));
    if (!is_floating_point(from)) return vcvtdq2ps(out, a);
    if (to == bool_) return compare(out, a, number(zero_), _CMP_NEQ_UQ);
    if (to == float16) return vcvtps2ph(low(out), a, _MM_FROUND_TO_NEAREST_INT);
    // To the nearest bfloat16, with ties to even.
    vpsrld(ymm14, a, 16);
    vpand(ymm14, ymm14, number(low_bit_));
    vpaddd(ymm14, ymm14, number(under_half_));
    vpaddd(ymm14, ymm14, a);
    vpand(ymm14, ymm14, number(high_half_));
    compare(ymm15, a, a, _CMP_UNORD_Q);
    vblendvps(out, ymm14, number(nan_), ymm15);
  }

  void apply(Op op, const Ymm& out, const Ymm& a, const Xbyak::Operand& b) {
    switch (op) {
      case Op::neg: return vxorps(out, a, number(sign_));
      case Op::abs: return vandps(out, a, number(size_bits_));
      case Op::sqrt: return wide_ ? vsqrtpd(out, a) : vsqrtps(out, a);
      case Op::floor: return round(out, a, _MM_FROUND_TO_NEG_INF);
      case Op::ceil: return round(out, a, _MM_FROUND_TO_POS_INF);
      case Op::round: return round(out, a, _MM_FROUND_CUR_DIRECTION);
      case Op::trunc: return round(out, a, _MM_FROUND_TO_ZERO);
      case Op::add: return wide_ ? vaddpd(out, a, b) : vaddps(out, a, b);
      case Op::sub: return wide_ ? vsubpd(out, a, b) : vsubps(out, a, b);
      case Op::mul: return wide_ ? vmulpd(out, a, b) : vmulps(out, a, b);
      case Op::div: return wide_ ? vdivpd(out, a, b) : vdivps(out, a, b);
      case Op::bit_and: return vandps(out, a, b);
      case Op::bit_or: return vorps(out, a, b);
      case Op::bit_xor: return vxorps(out, a, b);
      case Op::eq: return compare(out, a, b, _CMP_EQ_OQ);
      case Op::ne: return compare(out, a, b, _CMP_NEQ_UQ);
      case Op::lt: return compare(out, a, b, _CMP_LT_OQ);
      case Op::le: return compare(out, a, b, _CMP_LE_OQ);
      case Op::minimum: wide_ ? vminpd(ymm14, a, b) : vminps(ymm14, a, b); break;
      default: wide_ ? vmaxpd(ymm14, a, b) : vmaxps(ymm14, a, b);
    }
    // Those two give `b` if either is a NaN.
    compare(ymm15, a, a, _CMP_UNORD_Q);
    vblendvps(out, ymm14, a, ymm15);
  }

 private:
  Address number(Label& label) const { return ptr[rip + label]; }
  void round(const Ymm& out, const Ymm& a, int mode) {
    wide_ ? vroundpd(out, a, mode | _MM_FROUND_NO_EXC) : vroundps(out, a, mode | _MM_FROUND_NO_EXC);
  }
  void compare(const Ymm& out, const Ymm& a, const Xbyak::Operand& b, int predicate) {
    wide_ ? vcmppd(out, a, b, predicate) : vcmpps(out, a, b, predicate);
  }

  bool wide_;
  Label zero_, one_, sign_, size_bits_, low_bit_, under_half_, high_half_, nan_;
};

/// The loops around the steps. The arguments arrive in rdi, rsi, rdx and rcx; rax counts columns up to the bound in
/// rcx.
class Generator : Steps {
 public:
  Generator(Recipe recipe, const Registers& registers, std::byte* pages)
      : Steps(pages, std::any_of(recipe.begin(), recipe.end(), [](const Step& step) { return step.dtype == float64; })),
        recipe_(recipe),
        registers_(registers) {
    for (std::size_t s = 0; s < recipe.size(); ++s)
      if (is_array(recipe[s])) pointer_[s] = Reg64(kPointers[arrays_++]);
  }

  Assembled run() {
    const std::size_t entry = getSize();
    for (int p = kFirstCalleeSaved; p < arrays_; ++p) push(Reg64(kPointers[p]));
    const Address caller_stack = ptr[rsp + registers_.fixed * kVectorBytes];
    mov(rax, rsp);
    sub(rsp, (registers_.fixed + 1) * kVectorBytes);
    and_(rsp, -kVectorBytes);
    mov(caller_stack, rax);
    for (std::size_t s = 0, constant = 0; s < recipe_.size(); ++s)
      if (recipe_[s].op == Op::constant) fix(s, ptr[rcx + sizeof(Constant) * constant++]);
    go_down_rows();
    mov(rsp, caller_stack);
    for (int p = arrays_; p-- > kFirstCalleeSaved;) pop(Reg64(kPointers[p]));
    vzeroupper();
    ret();
    return {entry, getSize()};
  }

 private:
  enum class Span : std::uint8_t { several_vectors, vector, element };

  Address slot(std::size_t s) const { return ptr[rsp + registers_.slot[s] * kVectorBytes]; }
  bool has_register(std::size_t s) const { return registers_.first[s] >= 0; }
  Ymm own_register(std::size_t s, int copy) const {
    return Ymm(registers_.first[s] + (is_fixed(recipe_[s]) ? 0 : copy));
  }

  Ymm in_register(std::size_t s, int copy, const Ymm& scratch) {
    if (has_register(s)) return own_register(s, copy);
    vmovaps(scratch, slot(s));
    return scratch;
  }

  void fix(std::size_t s, const Address& element) {
    load(has_register(s) ? own_register(s, 0) : ymm13, recipe_[s].dtype, element, true);
    if (!has_register(s)) vmovaps(slot(s), ymm13);
  }

  /// Calls `f(step, first, pitch)` with the fields of each operand's Rows.
  template <class F>
  void for_each_operand(const F& f) {
    for (std::size_t s = 0, at = 0; s < recipe_.size(); ++s) {
      if (recipe_[s].memory == Memory::none) continue;
      f(s, ptr[rdi + at + offsetof(Rows, first)], ptr[rdi + at + offsetof(Rows, pitch)]);
      at += sizeof(Rows);
    }
  }

  /// An array's address stays in its register, and a column's in its Rows.
  void go_down_rows() {
    for_each_operand([&](std::size_t s, const Address& first, const Address&) {
      if (is_array(recipe_[s])) mov(pointer_[s], first);
    });
    Label next_row;
    L(next_row);
    for_each_operand([&](std::size_t s, const Address& first, const Address& pitch) {
      if (is_array(recipe_[s])) return;
      mov(rax, first);
      fix(s, ptr[rax]);
      add(rax, pitch);
      mov(first, rax);
    });
    cross_row();
    for_each_operand([&](std::size_t s, const Address&, const Address& pitch) {
      if (is_array(recipe_[s])) add(pointer_[s], pitch);
    });
    dec(rsi);
    jnz(next_row, T_NEAR);
  }

  void cross_row() {
    Label vectors, vector_body, elements, done;
    xor_(eax, eax);
    for (std::size_t s = 0; s < recipe_.size(); ++s) {
      if (recipe_[s].memory != Memory::streamed) continue;
      test(pointer_[s], kVectorBytes - 1);
      jnz(vectors, T_NEAR);
    }
    Label several_body;
    repeat(Span::several_vectors, registers_.copies * lanes(), several_body);
    L(vectors);
    repeat(Span::vector, lanes(), vector_body);
    cmp(rax, rdx);
    je(done, T_NEAR);
    // A last vector may go over some elements again, unless they have replaced what they were computed from.
    if (std::none_of(recipe_.begin(), recipe_.end(),
                     [](const Step& step) { return step.memory == Memory::in_place; })) {
      test(rcx, rcx);
      cmovns(rax, rcx);
      jns(vector_body, T_NEAR);
    }
    repeat(Span::element, 1, elements);
    L(done);
  }

  /// Runs the steps on `count` columns at a time, for as long as so many are left.
  void repeat(Span span, int count, Label& body) {
    Label end;
    lea(rcx, ptr[rdx - count]);
    cmp(rax, rcx);
    jg(end, T_NEAR);
    if (span == Span::several_vectors) align(16);
    L(body);
    for (std::size_t s = 0; s < recipe_.size(); ++s)
      if (!is_fixed(recipe_[s])) emit(s, span);
    add(rax, count);
    cmp(rax, rcx);
    jle(body, T_NEAR);
    L(end);
  }

  void emit(std::size_t s, Span span) {
    const Step& step = recipe_[s];
    const int size = element_size(step.dtype) * (step.memory == Memory::alternate ? 2 : 1);
    for (int copy = 0; copy < (span == Span::several_vectors ? registers_.copies : 1); ++copy) {
      const Ymm out = own_register(s, copy);
      if (step.op != Op::load) compute(out, step, copy);
      if (!is_array(step)) continue;
      const Xbyak::RegExp place = pointer_[s] + rax * size + copy * lanes() * size;
      const Address element = ptr[place];
      if (step.memory == Memory::alternate && span != Span::element) {
        load_alternate(out, place);
      } else if (!is_store(step)) {
        load(out, step.dtype, element, span == Span::element);
      } else if (step.memory == Memory::streamed && span == Span::several_vectors && size >= 4) {
        vmovntps(element, out);
      } else {
        store(element, step.dtype, out, span == Span::element);
      }
    }
  }

  void compute(const Ymm& out, const Step& step, int copy) {
    const std::uint8_t first = step.args[0];
    const std::uint8_t second = step.args[1];
    const Ymm a = in_register(first, copy, ymm13);
    if (step.op == Op::cast) return cast(out, step.dtype, a, recipe_[first].dtype);
    const auto with = [&](const Xbyak::Operand& b) {
      step.op == Op::where ? vblendvps(out, in_register(step.args[2], copy, ymm14), b, a) : apply(step.op, out, a, b);
    };
    has_register(second) ? with(own_register(second, copy)) : with(slot(second));
  }

  Recipe recipe_;
  const Registers& registers_;
  int arrays_ = 0;
  std::array<Reg64, kMostSteps> pointer_;  // by step
};

Lanes lanes_of(DType dtype) {
  if (dtype == bool_) return Lanes::any;
  if (dtype == float64) return Lanes::of_64_bits;
  return dtype == float32 || is_half(dtype) ? Lanes::of_32_bits : Lanes::unsupported;
}

Lanes lanes_for_cast(DType from, DType to) {
  if (from == to) return lanes_of(from);
  if (from == bool_ || to == bool_) {
    const DType other = from == bool_ ? to : from;
    return other == float32 || other == float64 ? lanes_of(other) : Lanes::unsupported;
  }
  const bool widens = to == float32 && (is_half(from) || from == uint8 || from == int32);
  return widens || (from == float32 && is_half(to)) ? Lanes::of_32_bits : Lanes::unsupported;
}

}  // namespace

Lanes lanes_for(Op op, DType from, DType to) {
  if (op == Op::cast) return lanes_for_cast(from, to);
  if (op >= Op::bit_and && op <= Op::bit_xor) return from == bool_ && to == bool_ ? Lanes::any : Lanes::unsupported;
  const bool exact = (op >= Op::neg && op <= Op::trunc) || (op >= Op::add && op <= Op::div) || op == Op::minimum ||
                     op == Op::maximum || op == Op::where;
  const bool supported = (from == float32 || from == float64) && (is_comparison(op) || (exact && from == to));
  return supported ? lanes_of(from) : Lanes::unsupported;
}

Assembled assemble(Recipe recipe, std::byte* pages) {
  const Registers registers(recipe, kValueRegisters);
  if (registers.copies == 0 || registers.fixed > kMostFixed ||
      std::count_if(recipe.begin(), recipe.end(), is_array) > std::ssize(kPointers))
    return {};
  return Generator(recipe, registers, pages).run();
}

void finish_streaming() { _mm_sfence(); }

}  // namespace plait::cpu::jit
