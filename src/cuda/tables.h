// What the kernels must know of the row format, the sampled columns and the constraints, on the
// card.
#pragma once

#include <vector>

#include "cuda/state.h"
#include "memory/array.h"
#include "memory/gpu.h"
#include "tree/grower.h"

namespace ell::cuda {

class FormatTables {
 public:
  FormatTables(const TrainingJob& job, Index row_stride, const Budget& budget,
               const gpu::Stream& stream);

  const HistogramLayout& layout() const { return layout_; }
  FormatView view() const { return view_; }
  const std::int8_t* directions() const { return directions_.data(); }
  const SetBits* memberships() const { return memberships_.data(); }

  // The bytes of a dense row that hold these features, in order.
  std::vector<int> bytes_of(const std::vector<int>& features) const;

  // Histograms are built from rows of these bytes from now on. `stride` must not change again.
  void use_bytes(const std::vector<int>& bytes, Index stride);

  void reserve_node_masks(Index children);
  void set_round_mask(const ColumnMask& mask) const;
  void set_node_masks(const ColumnMask& masks) const;

 private:
  void describe_dense_rows(Index row_stride);

  template <class T>
  const T* upload(const std::vector<T>& values, Array<T>& array) const;

  const RowFormat& format_;
  Budget budget_;
  const gpu::Stream& stream_;
  HistogramLayout layout_;
  std::vector<ByteCells> of_each_byte_;  // with its own symbols, not its group's
  FormatView view_{};
  Array<Band> bands_;
  Array<BandBytes> band_bytes_;
  Array<ByteCells> byte_cells_;
  Array<WideFeature> wide_;
  Array<std::uint16_t> omitted_;
  Array<std::uint8_t> round_mask_;
  Array<std::uint8_t> node_masks_;
  Array<std::uint8_t> cell_mask_;
  Array<std::int8_t> directions_;
  Array<SetBits> memberships_;
};

}  // namespace ell::cuda
