#include "cpu/node_limits.h"

namespace ell::cpu {

// Gives each of the round's features, by the table's number and by the job's.
template <class Visit>
void NodeLimits::for_each_feature(Visit visit) const {
  const HistogramLayout& layout = table_.layout();
  for (int number = 0; number < layout.used_bands * kBandFeatures; ++number) {
    const unsigned lanes = used_lanes(layout.bands[number / kBandFeatures]);
    if ((lanes >> number % kBandFeatures & 1) != 0) visit(number, table_.feature(number));
  }
}

void NodeLimits::plant(int roots) {
  open_sets_.assign(Index{roots} * interactions_.words, kEverySet);
  parent_features_.assign(roots, kLeaf);
  if (!constraints_.is_monotone()) return;
  bounds_.assign(roots, {});
  directions_.assign(table_.layout().used_bands * kBandFeatures, 0);
  for_each_feature(
      [&](int number, int feature) { directions_[number] = constraints_.directions[feature]; });
}

void NodeLimits::hand_down(const SplitRule& rule, int id, Tree& nodes,
                           std::vector<double>& values) {
  Node& node = nodes[id];
  if (constraints_.is_monotone()) {
    bounds_.resize(nodes.size());
    MonotoneRule(rule, bounds_[id], node.sum)
        .hand_down(constraints_.directions[node.feature], node, nodes.data(), bounds_.data());
    for (const int child : {node.left, node.left + 1}) values[child] = nodes[child].value;
  }
  if (!constraints_.limits_interactions()) return;
  const Index words = interactions_.words;
  open_sets_.resize(nodes.size() * words);
  parent_features_.resize(nodes.size(), node.feature);
  for (int word = 0; word < words; ++word) {
    open_sets_[node.left * words + word] = open_sets_[(node.left + 1) * words + word] =
        interactions_.open_below(open_sets_[id * words + word], node.feature, word);
  }
}

void NodeLimits::narrow_mask(int id, ColumnMask& mask) const {
  if (!constraints_.limits_interactions() || parent_features_[id] == kLeaf) return;
  if (mask.empty()) mask.assign(table_.layout().used_bands, 0xff);
  const SetBits* open = &open_sets_[Index{id} * interactions_.words];
  for_each_feature([&](int number, int feature) {
    if (interactions_.allows(feature, open, parent_features_[id])) return;
    mask[number / kBandFeatures] &= ~(1U << number % kBandFeatures);
  });
}

}  // namespace ell::cpu
