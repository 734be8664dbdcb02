// The feeder's use of the hold.
#include "cuda/feeder.h"
#include "data/placement.h"

namespace ell::cuda {
namespace {

// Each load takes a sweep over all the rows' places, so many small ones would cost what they save.
constexpr Index kMostLoads = 16;

}  // namespace

void Feeder::open_hold(Index room) {
  Index mapped_bytes = 0;
  Index label_count = 0;
  for (const Section& section : all_) {
    const Index rows = section.page.rows;
    if (section.places[kByRow] == Place::kMapped) mapped_bytes += rows * shape_.row_stride();
    if (!on_card(section.places[kLabels])) label_count += rows * (shape_.weighted ? 2 : 1);
  }
  const auto capacity = [&](Index bytes) {
    const Index rows = bytes / Hold::bytes_a_row(shape_.row_stride(), place_bytes_);
    return lesser(rows, off_card_rows_ / 3 * 2) / kRowAlignment * kRowAlignment;
  };
  const Index least = greater(off_card_rows_ / kMostLoads, bay_rows_);
  if (off_card_.empty() || !on_card(state_place_) || !stays_cached(mapped_bytes) ||
      capacity(room) < least) {
    return;
  }
  // Labels let a load serve the next tree's root too, which is worth more than the room they take.
  const Index label_bytes = charge_for(Place::kDevice, label_count * 8);
  has_labels_ = !job_.is_steered && shape_.outcomes == 1 && capacity(room - label_bytes) >= least;
  if (has_labels_) {
    labels_.reserve(context_.budget(), Place::kDevice, label_count);
    move_labels_to_card();
    room -= label_bytes;
  }
  hold_.emplace(capacity(room), shape_.row_stride(), place_bytes_, context_.budget());
}

void Feeder::move_labels_to_card() {
  double* next = labels_.data();
  for (Section& section : all_) {
    if (on_card(section.places[kLabels])) continue;
    for (double** labels : {&section.page.outcome, &section.page.weights}) {
      if (*labels == nullptr) continue;
      staging_->upload({*labels, section.page.rows * Index{8}}, section.places[kLabels], next,
                       queue().stream, context_.team());
      *labels = next;
      next += section.page.rows;
    }
    section.page.offset = nullptr;
    section.places[kLabels] = Place::kDevice;
  }
  for (Sections* some : {&on_card_, &off_card_}) {
    for (Section& section : *some) section = all_[section.number];
  }
}

std::vector<Sections> Feeder::loads_of(NodeAt node) const {
  std::vector<NodeRows> counts(all_.size());
  queue().stream.copy(counts.data(), &state_of(all_.front(), bays_.front(), 0).rows_of(node),
                      static_cast<Index>(counts.size() * sizeof(NodeRows)));
  queue().stream.wait();
  std::vector<Sections> loads(1);
  Index rows = 0;
  for (const Section& section : off_card_) {
    const int count = counts[section.number].rows;
    if (rows + count > hold_->capacity()) loads.emplace_back(), rows = 0;
    if (count > 0) loads.back().push_back(section);
    rows += count;
  }
  return loads;
}

void Feeder::fill_hold(const Sections& load, NodeAt node, const TreeState& tree) {
  pipeline(
      load, {kListedRows, 0}, 0,
      [&](const Section& section, Bay& bay) {
        bay.open.marks = bay.marks.data();
        mark_node(bay.queue, bay.open, node.id);
        rank_marked(bay.queue, bay.open, bay.packing());
        report_marks(section, bay);
      },
      [&](const Section& section, Bay& bay) { fetch_marked(section, bay, tree, true); });
}

void Feeder::enter_hold(NodeAt node) {
  const Index step = hold_section_rows_;
  for (Index first = 0; first < hold_->rows(); first += step) {
    const Guests guests = hold_->guests(first, lesser(step, hold_->rows() - first));
    PageView page{};
    page.by_row = guests.symbols;
    page.row_stride = shape_.row_stride();
    page.rows = guests.rows;
    in_hold_.push_back({page,
                        {Place::kDevice, Place::kHeap, Place::kDevice},
                        first,
                        static_cast<Index>(all_.size() + in_hold_.size()),
                        0,
                        Section::Kind::kHold});
  }
  is_in_hold_ = true;
  sweep(in_hold_, {}, 0,
        [&](const Queue& queue, const PageState& state) { put_in_node(queue, state, node); });
}

void Feeder::empty_hold(const TreeState& tree, const std::optional<TreeState>& next) {
  for (const Hold::Berth& berth : hold_->berths()) {
    disembark(queue(), state_of(all_[berth.section], bays_.front(), 0), berth.guests, tree,
              next ? &job_.loss : nullptr);
  }
  if (next) {
    sweep(in_hold_, {}, 0, [&](const Queue& queue, const PageState& state) {
      build_histograms(queue, state, *next, root_batch(1));
    });
  }
  hold_->clear();
  in_hold_.clear();
  is_in_hold_ = false;
}

}  // namespace ell::cuda
