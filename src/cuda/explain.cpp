// SHAP values and interactions on the GPU: which passes over which trees each launch takes.
#include <algorithm>

#include "cuda/backend.h"
#include "cuda/conveyor.h"
#include "cuda/shap.h"
#include "data/column_packer.h"

namespace ell::cuda {
namespace {

constexpr Index kMostTableBytes = Index{64} << 20;
constexpr Index kMostStackBytes = Index{64} << 20;
constexpr Index kBlocksThatFillACard = 2048;
constexpr Index kEdgesAChunk = Index{1} << 33;  // well under a second, so that interrupts are heard
constexpr Index kLeastChunkRows = 256;

struct Launches {
  struct Launch {
    Index first_pass;
    int count;
    int points;
    int depth;
    Index edges;

    Index table_bytes() const { return edges * points * kRowStates * Index{sizeof(ShapAction)}; }
  };

  std::vector<ShapPass> passes;
  std::vector<Launch> launches;
  Index edges = 0;

  Launches(const Predictor& predictor, const Explainer& explainer) {
    for (int points = 1; points <= Quadrature::kMostPoints; ++points) {
      for (int tree = 0; tree < predictor.tree_count(); ++tree) {
        for (const Quadrature& rule : explainer.rules[explainer.points[tree]]) {
          if (rule.count == points && predictor.size_of(tree) > 1) add(predictor, tree, rule);
        }
      }
    }
  }

  void add(const Predictor& predictor, int tree, const Quadrature& rule) {
    for (int target = 0; target < predictor.leaf_size; ++target) {
      if (launches.empty() || launches.back().points != rule.count ||
          launches.back().table_bytes() >= kMostTableBytes) {
        launches.push_back({std::ssize(passes), 0, rule.count, 0, 0});
      }
      Launch& launch = launches.back();
      passes.push_back({rule, predictor.trees[tree].root, predictor.size_of(tree),
                        predictor.first_output(tree) + target, launch.edges});
      ++launch.count;
      launch.depth = greater(launch.depth, predictor.trees[tree].depth);
      launch.edges += predictor.size_of(tree);
      edges += predictor.size_of(tree);
    }
  }
};

void stock(Conveyor& conveyor, const Predictor& predictor, const Explainer& explainer,
           ShapForest& on_card) {
  on_card.forest = predictor.view();
  on_card.columns = static_cast<int>(predictor.columns());
  conveyor.stock(predictor.steps, on_card.forest.steps);
  conveyor.stock(predictor.values, on_card.forest.values);
  conveyor.stock(predictor.level_sets, on_card.forest.level_sets);
  conveyor.stock(predictor.used_features, on_card.features);
  conveyor.stock(explainer.shares, on_card.shares);
  conveyor.stock(explainer.earlier, on_card.earlier);
  conveyor.stock(explainer.reaches, on_card.reaches);
  conveyor.stock(explainer.scales, on_card.scales);
}

}  // namespace

void explain(const Predictor& predictor, const Explainer& explainer, const Batch& batch,
             bool with_pairs, double* out, Context& context) {
  const Launches all(predictor, explainer);
  Conveyor conveyor(context);
  ShapForest forest{};
  const ShapPass* passes = nullptr;
  stock(conveyor, predictor, explainer, forest);
  conveyor.stock(all.passes, passes);

  Index table_bytes = 0;
  Index stack_bytes = 0;
  for (const Launches::Launch& launch : all.launches) {
    table_bytes = greater(table_bytes, launch.table_bytes());
    stack_bytes = greater(stack_bytes, shap_stack_bytes(launch.points, launch.depth));
  }
  stack_bytes = lesser(stack_bytes * kBlocksThatFillACard, kMostStackBytes);

  std::vector<Column> inputs;
  for (const int feature : predictor.used_features) inputs.push_back(batch.features[feature]);
  const Index width = batch.width() + 1;
  const Index sums = ShapSums::count_a_row(predictor.columns(), with_pairs) * predictor.outputs();
  const Conveyor::Plan plan{
      .rows = batch.rows,
      .most_rows = greater(kEdgesAChunk / (all.edges + 1), kLeastChunkRows),
      .shared_work_bytes = table_bytes + stack_bytes,
      .work_bytes_a_row = (predictor.columns() + sums) * Index{sizeof(double)},
      .result_columns = (with_pairs ? width * width : width) * predictor.outputs(),
      .value_bytes = sizeof(double)};
  conveyor.run(plan, out, [&](Conveyor::Chunk chunk) {
    const Span<char> stacks(chunk.take<char>(stack_bytes), stack_bytes);
    auto* table = chunk.take<ShapAction>(table_bytes / Index{sizeof(ShapAction)});
    auto* values = chunk.take<double>(predictor.columns() * chunk.rows);
    const ShapRows rows{values, chunk.rows, chunk.take<ShapSum>(sums * chunk.rows), with_pairs};
    chunk.stream.zero(rows.sums, sums * chunk.rows * plan.value_bytes);
    chunk.stream.zero(chunk.results, plan.result_columns * chunk.rows * plan.value_bytes);
    conveyor.send(pack_columns(inputs, chunk.first, chunk.rows), values, chunk.stream);
    for (const Launches::Launch& launch : all.launches) {
      add_shap_parts(chunk.stream, forest,
                     {passes + launch.first_pass, launch.count, launch.points, launch.depth}, rows,
                     table, stacks);
    }
    write_shap_values(chunk.stream, forest, rows, width, reinterpret_cast<double*>(chunk.results));
  });
}

}  // namespace ell::cuda
