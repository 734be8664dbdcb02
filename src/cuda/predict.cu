// Prediction on the GPU: chunks of the used columns stream through, with one thread a row.
#include <algorithm>
#include <array>

#include "cuda/backend.h"
#include "cuda/launch.cuh"
#include "data/column_packer.h"
#include "memory/staging.h"

namespace ell::cuda {
namespace {

constexpr int kThreads = 128;

__global__ void predict_kernel(ForestView forest, InverseLink link, const double* columns,
                               const double* offset, int rows, double* out) {
  const int row = thread_in_grid();
  if (row >= rows) return;
  const int scalar_trees = forest.leaf_size == 1 ? forest.tree_count : 0;
  for (int output = 0; output < forest.outputs; ++output) {
    double margin = starting_margin(forest.intercept[output], offset, row);
    for (int tree = output; tree < scalar_trees; tree += forest.outputs) {
      forest.add_tree<1>(tree, columns + row, rows, &margin);
    }
    out[Index{output} * rows + row] = margin;
  }
  for (int tree = scalar_trees; tree < forest.tree_count; ++tree) {
    forest.add_vector_tree<1>(tree, columns + row, rows, out + row, rows);
  }
  to_response(link, out + row, rows, forest.outputs);
}

class ForestOnCard {
 public:
  explicit ForestOnCard(const Predictor& predictor) : view_(predictor.view()) {
    view_.steps = upload(predictor.steps);
    view_.values = upload(predictor.values);
    view_.level_sets = upload(predictor.level_sets);
    view_.trees = upload(predictor.trees);
    view_.intercept = upload(predictor.intercept);
    stream_.wait();
  }

  ForestView view() const { return view_; }

 private:
  template <class T>
  const T* upload(const std::vector<T>& values) {
    const Index bytes = values.size() * sizeof(T);
    void* copy = resources_.emplace_back(allocate(Place::kDevice, bytes)).get();
    if (bytes > 0) stream_.copy(copy, values.data(), bytes);
    return static_cast<const T*>(copy);
  }

  ForestView view_;
  std::vector<std::shared_ptr<void>> resources_;
  gpu::Stream stream_;
};

// Where a chunk of rows arrives, and its results wait.
struct Dock {
  Array<double> on_card;
  Array<double> results;
  Index first = 0;
  Index rows = 0;
  gpu::Stream stream;
};

}  // namespace

void predict(const Predictor& predictor, const Batch& batch, double* out, Context& context) {
  const ForestOnCard forest(predictor);
  const Index columns = predictor.columns();
  const Index outputs = predictor.outputs();
  std::vector<Column> inputs;
  for (const int feature : predictor.used_features) inputs.push_back(batch.features[feature]);
  if (batch.offset != nullptr) inputs.push_back(Column::of_doubles(batch.offset));
  const auto width = static_cast<Index>(inputs.size());
  const Budget& budget = context.budget();
  const Index step =
      greater<Index>(Staging::lane_bytes(budget) / (greater(width, outputs) * 8), kThreads);
  Staging staging(budget);
  std::array<Dock, 3> docks;
  const auto collect = [&](const Dock& dock) {
    dock.stream.wait();
    for (Index output = 0; output < outputs; ++output) {
      std::copy_n(dock.results.data() + output * dock.rows, dock.rows,
                  out + output * batch.rows + dock.first);
    }
    context.advance(dock.rows);
  };
  for (Index first = 0; first < batch.rows; first += step) {
    Dock& dock = docks[first / step % docks.size()];
    collect(dock);
    const Index rows = dock.rows = lesser(step, batch.rows - first);
    dock.first = first;
    dock.on_card.reserve(budget, Place::kDevice, (width + outputs) * rows);
    dock.results.reserve(budget, Place::kPinned, outputs * rows);
    double* sent = dock.on_card.data();
    double* results = sent + width * rows;
    staging.upload(pack_columns(inputs, first, rows), sent, dock.stream, context.team());
    launch(predict_kernel, {blocks_for(rows, kThreads), kThreads}, dock.stream, forest.view(),
           predictor.link, sent, width > columns ? sent + columns * rows : nullptr,
           static_cast<int>(rows), results);
    dock.stream.copy(dock.results.data(), results, outputs * rows * 8);
  }
  std::for_each(docks.begin(), docks.end(), collect);
}

}  // namespace ell::cuda
