// The routines that compiled code expects from a run-time library, which the wheel lacks.
#include "guarded_call.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace pi {
namespace {

struct UnrankedMemRef {
  std::int64_t rank;
  struct Descriptor {
    char *allocated, *aligned;
    std::int64_t offset;
  } *descriptor;

  char *data(std::int64_t itemSize) const {
    return descriptor->aligned + descriptor->offset * itemSize;
  }
  const std::int64_t *sizes() const { return &descriptor->offset + 1; }
  const std::int64_t *strides() const { return sizes() + rank; }
};

void copyFrom(std::int64_t dim, std::int64_t itemSize, const UnrankedMemRef &source,
              const char *from, const UnrankedMemRef &target, char *to) {
  if (dim == source.rank) {
    std::memcpy(to, from, itemSize);
    return;
  }
  std::int64_t size = source.sizes()[dim];
  std::int64_t fromStep = source.strides()[dim] * itemSize;
  std::int64_t toStep = target.strides()[dim] * itemSize;
  if (dim + 1 == source.rank && fromStep == itemSize && toStep == itemSize) {
    std::memcpy(to, from, size * itemSize);
    return;
  }
  for (std::int64_t i = 0; i < size; ++i)
    copyFrom(dim + 1, itemSize, source, from + i * fromStep, target, to + i * toStep);
}

void memrefCopy(std::int64_t itemSize, UnrankedMemRef *source, UnrankedMemRef *target) {
  copyFrom(0, itemSize, *source, source->data(itemSize), *target, target->data(itemSize));
}

/// A binary floating-point format of at most 16 bits.
struct Format {
  int width, fractionBits, bias;
  unsigned largest;  ///< The bits of the largest finite number.
  unsigned overflow; ///< The bits that a larger number becomes.
  unsigned nan;

  unsigned signBit() const { return 1u << (width - 1); }

  double widen(unsigned bits) const {
    unsigned magnitude = bits & (signBit() - 1);
    if (bits == nan)
      return NAN;
    double value = magnitude == overflow ? INFINITY : NAN;
    if (magnitude <= largest) {
      int exponent = std::max<int>(magnitude >> fractionBits, 1);
      value =
          std::ldexp(magnitude - ((exponent - 1) << fractionBits), exponent - bias - fractionBits);
    }
    return bits & signBit() ? -value : value;
  }

  /// Rounds to nearest, ties to even.
  unsigned narrow(double value) const {
    if (std::isnan(value))
      return nan;
    unsigned magnitude = overflow;
    if (std::isfinite(value)) {
      int exponent = std::max(std::ilogb(value), 1 - bias);
      double steps = std::nearbyint(std::ldexp(std::fabs(value), fractionBits - exponent));
      magnitude = ((exponent + bias - 1) << fractionBits) + static_cast<unsigned>(steps);
      if (magnitude > largest)
        magnitude = overflow;
    }
    // Some formats spend the bits of negative zero on NaN.
    bool negative = std::signbit(value) && (magnitude || nan != signBit());
    return negative ? magnitude | signBit() : magnitude;
  }
};

constexpr Format f16{16, 10, 15, 0x7bff, 0x7c00, 0x7e00};
constexpr Format bf16{16, 7, 127, 0x7f7f, 0x7f80, 0x7fc0};
constexpr Format f8E5M2{8, 2, 15, 0x7b, 0x7c, 0x7f};
constexpr Format f8E4M3FN{8, 3, 7, 0x7e, 0x7e, 0x7f};
constexpr Format f8E5M2FNUZ{8, 2, 16, 0x7f, 0x80, 0x80};
constexpr Format f8E4M3FNUZ{8, 3, 8, 0x7f, 0x80, 0x80};

template <const Format &format> double widenByte(unsigned bits) {
  return format.widen(bits & 0xff);
}

template <const Format &format> unsigned narrowToByte(double value) { return format.narrow(value); }

// A 16-bit float travels in the low half of a `float`'s register.

template <const Format &format, class Wide> float narrowToHalf(Wide value) {
  unsigned bits = format.narrow(value);
  float carrier;
  std::memcpy(&carrier, &bits, sizeof carrier);
  return carrier;
}

template <class Wide> Wide widenHalf(float carrier) {
  unsigned bits;
  std::memcpy(&bits, &carrier, sizeof bits);
  return static_cast<Wide>(f16.widen(bits & 0xffff));
}

template <const Format &format> void addFloat8(pybind11::dict &symbols, const std::string &name) {
  symbols[("pi_widen_" + name).c_str()] = addressOf(widenByte<format>);
  symbols[("pi_narrow_" + name).c_str()] = addressOf(narrowToByte<format>);
}

} // namespace

void addJitLibrary(pybind11::dict &symbols) {
  symbols["memrefCopy"] = addressOf(memrefCopy);
  symbols["__truncsfhf2"] = addressOf(narrowToHalf<f16, float>);
  symbols["__truncdfhf2"] = addressOf(narrowToHalf<f16, double>);
  symbols["__truncsfbf2"] = addressOf(narrowToHalf<bf16, float>);
  symbols["__truncdfbf2"] = addressOf(narrowToHalf<bf16, double>);
  symbols["__extendhfsf2"] = addressOf(widenHalf<float>);
  symbols["__extendhfdf2"] = addressOf(widenHalf<double>);
  addFloat8<f8E5M2>(symbols, "f8E5M2");
  addFloat8<f8E4M3FN>(symbols, "f8E4M3FN");
  addFloat8<f8E5M2FNUZ>(symbols, "f8E5M2FNUZ");
  addFloat8<f8E4M3FNUZ>(symbols, "f8E4M3FNUZ");
}

} // namespace pi
