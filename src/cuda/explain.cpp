// SHAP values and interactions on the GPU: which passes over which trees each launch takes.
#include <algorithm>

#include "cuda/backend.h"
#include "cuda/shap.h"

namespace ell::cuda {
namespace {

constexpr Index kMostWorkBytes = Index{128} << 20;  // of a table, and of the stacks
constexpr Index kBlocksThatFillACard = 2048;
constexpr Index kStepsAChunk = Index{1}
                               << 36;  // a fraction of a second, so that interrupts are heard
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
  Index most_table_bytes;

  Launches(const Predictor& predictor, const Explainer& explainer, Index table_bytes)
      : most_table_bytes(table_bytes) {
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
          launches.back().table_bytes() >= most_table_bytes) {
        launches.push_back({std::ssize(passes), 0, rule.count, 0, 0});
      }
      Launch& launch = launches.back();
      passes.push_back({rule, predictor.trees[tree].root, predictor.size_of(tree),
                        predictor.first_output(tree) + target, launch.edges});
      ++launch.count;
      launch.depth = greater(launch.depth, predictor.trees[tree].depth);
      launch.edges += predictor.size_of(tree);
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
  conveyor.stock(predictor.trees, on_card.forest.trees);
  conveyor.stock(predictor.used_features, on_card.features);
  conveyor.stock(explainer.shares, on_card.shares);
  conveyor.stock(explainer.earlier, on_card.earlier);
  conveyor.stock(explainer.reaches, on_card.reaches);
  conveyor.stock(explainer.scales, on_card.scales);
}

}  // namespace

void explain(ReadyForest& forest, const Explainer& explainer, const Batch& batch, bool with_pairs,
             double* out, Context& context) {
  const Predictor& predictor = forest.predictor();
  const Index work_bytes = lesser(kMostWorkBytes, context.budget().room(Side::kDevice) / 16);
  const Launches all(predictor, explainer, work_bytes);
  Conveyor conveyor(predictor.columns_of(batch), forest.shelf(), Depot::kNoStock, context);
  ShapForest on_card{};
  const ShapPass* passes = nullptr;
  stock(conveyor, predictor, explainer, on_card);
  conveyor.stock(all.passes, passes);

  Index table_bytes = 0;
  Index stack_bytes = shap_stack_bytes(1, 0);
  Index steps_a_row = 1;
  for (const Launches::Launch& launch : all.launches) {
    table_bytes = greater(table_bytes, launch.table_bytes());
    stack_bytes = greater(stack_bytes, shap_stack_bytes(launch.points, launch.depth));
    steps_a_row += launch.edges * launch.points * (with_pairs ? launch.depth : 1);
  }
  stack_bytes *= std::clamp<Index>(work_bytes / stack_bytes, 1, kBlocksThatFillACard);

  const Index width = batch.width() + 1;
  const Index sums = ShapSums::count_a_row(predictor.columns(), with_pairs) * predictor.outputs();
  const Conveyor::Plan plan{
      .rows = batch.rows,
      .most_rows = greater(kStepsAChunk / steps_a_row, kLeastChunkRows),
      .shared_work_bytes = table_bytes + stack_bytes,
      .work_bytes_a_row = (predictor.columns() + sums) * Index{sizeof(double)},
      .result_columns = (with_pairs ? width * width : width) * predictor.outputs(),
      .value_bytes = sizeof(double)};
  conveyor.run(plan, out, [&](Conveyor::Chunk chunk) {
    const Span<char> stacks(chunk.take<char>(stack_bytes), stack_bytes);
    auto* table = chunk.take<ShapAction>(table_bytes / Index{sizeof(ShapAction)});
    const int count = chunk.input.rows;
    auto* values = chunk.take<double>(predictor.columns() * count);
    const ShapRows rows{values, count, chunk.take<ShapSum>(sums * count), with_pairs};
    spread_values(chunk, predictor.columns(), values);
    chunk.stream.zero(rows.sums, sums * count * plan.value_bytes);
    chunk.stream.zero(chunk.results, plan.result_columns * count * plan.value_bytes);
    for (const Launches::Launch& launch : all.launches) {
      add_shap_parts(chunk.stream, on_card,
                     {passes + launch.first_pass, launch.count, launch.points, launch.depth}, rows,
                     table, stacks);
    }
    write_shap_values(chunk.stream, on_card, rows, width, reinterpret_cast<double*>(chunk.results));
  });
}

}  // namespace ell::cuda
