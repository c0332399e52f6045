// Float32 matrix products and convolutions, in which compiled models spend nearly all their time.
#include "guarded_call.h"

#include <algorithm>
#include <cstring>

// Without FMA, so that each clone rounds as the others do.
#if defined(__x86_64__) && defined(__GLIBC__)
#define PI_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define PI_VECTORISED
#endif

namespace pi {
namespace {

using Index = std::int64_t;
constexpr Index Lanes = 8, Rows = 4, Columns = 2 * Lanes, Depth = 256;
using Vector = float __attribute__((vector_size(Lanes * sizeof(float)), aligned(4), may_alias));

/// A ranked memref descriptor: its sizes and then its strides follow it in memory.
struct Descriptor {
  float *allocated, *aligned;
  Index offset;

  float *data() const { return aligned + offset; }
  Index size(Index dim) const { return (&offset)[1 + dim]; }
  Index stride(Index rank, Index dim) const { return dim < 0 ? 0 : size(rank + dim); }
};

struct Matrix {
  const float *data;
  Index rowStride, columnStride;
};

/// Adds `left` (rows x depth) times `panel` (depth x Columns) to the first `width` columns of
/// `out`.
PI_VECTORISED void addPanel(Matrix left, const float *panel, float *out, Index outStride,
                            Index rows, Index depth, Index width) {
  for (Index first = 0; first < rows; first += Rows) {
    const float *row[Rows];
    for (Index i = 0; i < Rows; ++i)
      row[i] = left.data + std::min(first + i, rows - 1) * left.rowStride;
    Vector sums[Rows][2] = {};
    for (Index k = 0; k < depth; ++k) {
      auto *right = reinterpret_cast<const Vector *>(panel + k * Columns);
#pragma GCC unroll 4
      for (Index i = 0; i < Rows; ++i) {
        sums[i][0] += row[i][k * left.columnStride] * right[0];
        sums[i][1] += row[i][k * left.columnStride] * right[1];
      }
    }
    float tile[Rows][Columns];
    std::memcpy(tile, sums, sizeof tile);
    for (Index i = 0; i < std::min(Rows, rows - first); ++i)
      for (Index j = 0; j < width; ++j)
        out[(first + i) * outStride + j] += tile[i][j];
  }
}

/// Adds a product to `out`. The right matrix has `right[rowAt(k) + columnAt(j)]` at (k, j).
template <class RowAt, class ColumnAt>
void addProduct(Matrix left, const float *right, RowAt rowAt, ColumnAt columnAt, float *out,
                Index rows, Index depth, Index columns) {
  alignas(64) float panel[Depth * Columns];
  Index rowOffsets[Depth], columnOffsets[Columns];
  for (Index top = 0; top < depth; top += Depth) {
    Index height = std::min(Depth, depth - top);
    for (Index k = 0; k < height; ++k)
      rowOffsets[k] = rowAt(top + k);
    Matrix block{left.data + top * left.columnStride, left.rowStride, left.columnStride};
    for (Index first = 0; first < columns; first += Columns) {
      Index width = std::min(Columns, columns - first);
      for (Index j = 0; j < Columns; ++j)
        columnOffsets[j] = columnAt(first + std::min(j, width - 1));
      for (Index k = 0; k < height; ++k)
        for (Index j = 0; j < Columns; ++j)
          panel[k * Columns + j] = right[rowOffsets[k] + columnOffsets[j]];
      addPanel(block, panel, out + first, columns, rows, height, width);
    }
  }
}

/// Adds one contiguous row times `right` to `out`. One use of `right` does not repay packing it.
PI_VECTORISED void addRowProduct(const float *row, Matrix right, float *out, Index depth,
                                 Index columns) {
  if (right.columnStride == 1) {
    for (Index k = 0; k < depth; ++k) {
      const float *line = right.data + k * right.rowStride;
      Index j = 0;
      for (; j + Lanes <= columns; j += Lanes)
        *reinterpret_cast<Vector *>(out + j) +=
            row[k] * *reinterpret_cast<const Vector *>(line + j);
      for (; j < columns; ++j)
        out[j] += row[k] * line[j];
    }
    return;
  }
  for (Index j = 0; j < columns; ++j) {
    const float *line = right.data + j * right.columnStride;
    Vector sums = {};
    Index k = 0;
    for (; k + Lanes <= depth; k += Lanes)
      sums +=
          *reinterpret_cast<const Vector *>(row + k) * *reinterpret_cast<const Vector *>(line + k);
    float sum = 0;
    for (Index lane = 0; lane < Lanes; ++lane)
      sum += sums[lane];
    for (; k < depth; ++k)
      sum += row[k] * line[k];
    out[j] += sum;
  }
}

/// An unranked memref arrives as its rank and its descriptor. Each operand comes with those of its
/// dims that are its batch (-1 for none), its rows and its columns.
void matmul(Index aRank, Descriptor *a, Index aBatch, Index aRow, Index aColumn, Index bRank,
            Descriptor *b, Index bBatch, Index bRow, Index bColumn, Index rank, Descriptor *c) {
  Index rows = c->size(rank - 2), depth = a->size(aColumn), columns = c->size(rank - 1);
  for (Index n = 0; rows && n < (rank == 3 ? c->size(0) : 1); ++n) {
    Matrix left{a->data() + n * a->stride(aRank, aBatch), a->stride(aRank, aRow),
                a->stride(aRank, aColumn)};
    Matrix right{b->data() + n * b->stride(bRank, bBatch), b->stride(bRank, bRow),
                 b->stride(bRank, bColumn)};
    float *out = c->data() + n * rows * columns;
    if (rows == 1 && left.columnStride == 1 && (right.rowStride == 1 || right.columnStride == 1)) {
      addRowProduct(left.data, right, out, depth, columns);
      continue;
    }
    auto rowAt = [&](Index k) { return k * right.rowStride; };
    auto columnAt = [&](Index j) { return j * right.columnStride; };
    addProduct(left, right.data, rowAt, columnAt, out, rows, depth, columns);
  }
}

/// Adds the convolution of a padded NCHW `input` with an FCHW `filter` to `out`.
void conv2d(Index, Descriptor *input, Index, Descriptor *filter, Index strideY, Index strideX,
            Index dilationY, Index dilationX, Index, Descriptor *out) {
  Index width = input->size(3), plane = input->size(2) * width;
  Index filterWidth = filter->size(3), window = filter->size(2) * filterWidth;
  Index outWidth = out->size(3), pixels = out->size(2) * outWidth;
  Index filters = out->size(1), depth = filter->size(1) * window;
  auto rowAt = [&](Index k) {
    return k / window * plane + k % window / filterWidth * dilationY * width +
           k % filterWidth * dilationX;
  };
  auto columnAt = [&](Index j) { return j / outWidth * strideY * width + j % outWidth * strideX; };
  for (Index n = 0; filters && n < out->size(0); ++n)
    addProduct({filter->data(), depth, 1}, input->data() + n * input->size(1) * plane, rowAt,
               columnAt, out->data() + n * filters * pixels, filters, depth, pixels);
}

} // namespace

void addJitProducts(pybind11::dict &symbols) {
  symbols["pi_matmul"] = addressOf(matmul);
  symbols["pi_conv2d"] = addressOf(conv2d);
}

} // namespace pi
