#include "cuda/feeder.h"

#include <algorithm>

#include "data/placement.h"
#include "memory/file.h"

namespace ell::cuda {
namespace {

constexpr int kDeepestForNarrowPlaces = 15;
constexpr Index kLeastSectionRows = 1024;
constexpr Index kSectionsAhead = 3;  // that the disk is asked for
constexpr Index kListedBytes = sizeof(ListedRow);

Place place_for_state(const PageShape& shape, Index bytes, const Budget& budget) {
  if (state_fits(bytes, Side::kDevice, shape, budget)) return Place::kDevice;
  return state_fits(bytes, Side::kHost, shape, budget) ? Place::kPinned : Place::kMapped;
}

Index section_rows(Index most) {
  return greater(most / kRowAlignment * kRowAlignment, kLeastSectionRows);
}

}  // namespace

Feeder::Feeder(const TrainingJob& job, Context& context)
    : job_(job),
      context_(context),
      shape_(job.pages.front().shape),
      place_bytes_(job.settings.max_depth > kDeepestForNarrowPlaces ? 4 : 2),
      state_bytes_(state_bytes_a_row(job.loss.outputs, place_bytes_)),
      state_place_(place_for_state(shape_, job.rows * state_bytes_, context.budget())),
      margins_(context.budget(), state_place_, job.rows * job.loss.outputs),
      gradients_(context.budget(), state_place_, job.rows * job.loss.outputs),
      places_(context.budget(), state_place_, job.rows * place_bytes_) {
  bool streaming = !on_card(state_place_);
  for (const Page& page : job.pages) {
    streaming = streaming || !on_card(page.places[kByRow]) || !on_card(page.places[kLabels]);
    off_card_rows_ += on_card(page.places[kByRow]) ? 0 : page.rows;
  }
  const Index room = context.budget().room(Side::kDevice);
  if (!streaming) {
    cut_sections(section_rows(room / 2 / kListedBytes), 0);
    add_bay(false);
    return;
  }
  const Index fetched = greater(shape_.row_stride(), shape_.labels_a_row() * 8);
  const Index bytes = fetched + kListedBytes + 5 + (on_card(state_place_) ? 0 : state_bytes_);
  const Index rows = section_rows(lesser(kStreamedBytes / fetched, room / 8 / bytes));
  // Rows on the card need only their list, or in turn their labels, so a bay takes more of them.
  cut_sections(on_card(state_place_) ? section_rows(rows * (fetched / kListedBytes + 1)) : rows,
               section_rows(lesser(rows, off_card_rows_ / 4)));
  reach_ = gpu::reach();
  staging_.emplace(context.budget());
  column_ranks_.reserve(context.budget(), Place::kDevice, shape_.features);
  add_bay(true);
  add_bay(true);
}

void Feeder::cut_sections(Index rows_on_card, Index rows_off_card) {
  const Index fetched = greater(shape_.row_stride(), shape_.labels_a_row() * 8);
  Index first = 0;
  for (const Page& page : job_.pages) {
    const bool is_on_card = on_card(page.places[kByRow]);
    const Index parts = divide_up(page.rows, is_on_card ? rows_on_card : rows_off_card);
    const Index even = round_up(divide_up(page.rows, parts), kRowAlignment);
    for (Index top = 0; top < page.rows; top += even) {
      const auto count = static_cast<int>(lesser(even, page.rows - top));
      all_.push_back({page.view().narrowed(static_cast<int>(top), count), page.places, first,
                      static_cast<Index>(all_.size()), false});
      (is_on_card ? on_card_ : off_card_).push_back(all_.back());
      first += count;
    }
    if (!is_on_card || !on_card(state_place_)) bay_rows_ = greater(bay_rows_, even);
    bay_bytes_ = greater(bay_bytes_, even * (kListedBytes + (is_on_card ? 0 : fetched)));
  }
  counted_sections_ =
      static_cast<Index>(all_.size()) + divide_up(off_card_rows_, bay_bytes_ / kListedBytes);
}

void Feeder::add_bay(bool streaming) {
  const Budget& budget = context_.budget();
  Bay& bay = bays_.emplace_back();
  bay.room.reserve(budget, Place::kDevice, bay_bytes_);
  if (!streaming) return;
  const Index words = divide_up(bay_rows_, 32) + 1;
  bay.marks.reserve(budget, Place::kDevice, words);
  bay.marks_on_host.reserve(budget, Place::kPinned, words);
  bay.ranks.reserve(budget, Place::kDevice, words);
  bay.packed_rows.reserve(budget, Place::kDevice, bay_rows_);
  if (!on_card(state_place_)) bay.state.reserve(budget, Place::kDevice, bay_rows_ * state_bytes_);
}

Index Feeder::bytes_a_counted_node() const {
  return job_.settings.max_depth * counted_sections_ * static_cast<Index>(sizeof(NodeRows));
}

void Feeder::count_frontiers(int nodes) {
  counted_nodes_ = nodes;
  node_rows_.reserve(context_.budget(), Place::kDevice,
                     job_.settings.max_depth * counted_sections_ * nodes);
}

void Feeder::sweep(const Sections& sections, Pass pass, int output, const Step& step) {
  pipeline(
      sections, pass, output, [&](const Section&, Bay& bay) { step(bay.queue, bay.open); },
      nullptr);
}

bool Feeder::expand(const NodeBatch& batch, Span<const Node> nodes, int output,
                    const TreeState& tree, bool keep) {
  Sections beside_hold;
  if (is_in_hold_) {
    beside_hold = on_card_;
    beside_hold.insert(beside_hold.end(), in_hold_.begin(), in_hold_.end());
  } else if (!off_card_.empty()) {
    choose_columns(nodes);
  }
  const auto route_rows = [&](const Section& section, Bay& bay) {
    const bool packed = !batch.last && !section.rows_on_card();
    if (packed) bay.open.marks = bay.marks.data();
    route(bay.queue, bay.open, tree, batch);
    if (!packed) return;
    rank_marked(bay.queue, bay.open, bay.packing());
    report_marks(section, bay);
    renumber_listed(bay.queue, bay.open, tree, batch, bay.packing());
  };
  const auto add_listed_rows = [&](const Section& section, Bay& bay) {
    if (!section.rows_on_card()) keep = fetch_marked(section, bay, tree, keep);
    build_histograms(bay.queue, bay.open, tree, batch);
  };
  const unsigned reads = kSplitColumns | (batch.depth > 0 ? kPlaces : 0U) |
                         (batch.last ? 0U : kGradients | kListedRows);
  pipeline(is_in_hold_ ? beside_hold : all_, {reads, kPlaces}, output, route_rows,
           batch.last ? Stage() : add_listed_rows);
  if (hold_ && !keep && !is_in_hold_) hold_->clear();
  return keep;
}

void Feeder::choose_columns(Span<const Node> nodes) {
  std::vector<int> ranks(shape_.features);
  for (const Node& node : nodes) {
    if (node.is_split()) ranks[node.feature] = 1;
  }
  split_columns_.assign(divide_up(shape_.features, 32), 0);
  for (int j = 0, rank = 0; j < shape_.features; ++j) {
    if (ranks[j] == 0) continue;
    split_columns_[j / 32] |= 1U << j % 32;
    ranks[j] = rank++;
  }
  queue().stream.copy(column_ranks_.data(), ranks.data(), column_ranks_.bytes());
}

// Scattered rows of pinned memory reach a kernel at the full rate of the link.
bool Feeder::gathered_by_card(const Section& section) const {
  const Place place = section.places[kByRow];
  return (place == Place::kPinned && reach_.pinned) || (place == Place::kMapped && reach_.mapped);
}

// Tells the host what it must know of the marked rows to fetch them.
void Feeder::report_marks(const Section& section, Bay& bay) const {
  const Index words = divide_up(section.page.rows, 32);
  if (!gathered_by_card(section)) {
    bay.queue.stream.copy(bay.marks_on_host.data(), bay.marks.data(), words * 4);
  }
  if (hold_) bay.queue.stream.copy(&bay.marks_on_host[words], &bay.ranks[words], 4);
}

// Fetches to the hold if asked to `keep` and there is room, and returns whether it did.
bool Feeder::fetch_marked(const Section& section, Bay& bay, const TreeState& tree, bool keep) {
  const PageView& page = section.page;
  if (keep || !gathered_by_card(section)) bay.queue.stream.wait();
  const auto marked = [&] { return static_cast<int>(bay.marks_on_host[divide_up(page.rows, 32)]); };
  const std::optional<Guests> guests = keep ? hold_->admit(section.number, marked()) : std::nullopt;
  if (guests) embark(bay.queue, bay.open, bay.packing(), *guests);
  Symbol* to = guests ? guests->symbols : reinterpret_cast<Symbol*>(bay.room.data());
  if (gathered_by_card(section)) {
    gather_marked(bay.queue, page, tree, bay.packing(), to);
  } else {
    staging_->upload(
        {page.by_row, page.row_stride, page.rows, page.row_stride, bay.marks_on_host.data()},
        section.places[kByRow], to, bay.queue.stream, context_.team());
  }
  bay.open.page.by_row = to;
  return guests.has_value();
}

// A section's second stage may wait for its first, so the next section's first is queued before it.
void Feeder::pipeline(const Sections& sections, Pass pass, int output, const Stage& first,
                      const Stage& second) {
  const auto bays = static_cast<Index>(bays_.size());
  const auto count = static_cast<Index>(sections.size());
  if (!resident()) bays_.back().queue.stream.follow(queue().stream);
  for (Index i = -kSectionsAhead; i < count + bays - 1; ++i) {
    if (i + kSectionsAhead < count) prefetch(sections[i + kSectionsAhead], pass);
    if (i >= 0 && i < count) {
      const Section& section = sections[i];
      Bay& bay = bays_[i % bays];
      bay.open = state_of(section, bay, output);
      move_state(section, bay, pass.reads, output, true);
      fetch(section, bay, pass);
      first(section, bay);
      move_state(section, bay, pass.writes, output, false);
    }
    const Index behind = i - (bays - 1);
    if (second && behind >= 0) second(sections[behind], bays_[behind % bays]);
    if (!resident()) context_.poll();
  }
  if (!resident()) queue().stream.follow(bays_.back().queue.stream);
}

PageState Feeder::state_of(const Section& section, const Bay& bay, int output) const {
  PageState state{};
  state.page = section.page;
  state.row_step = 1;
  state.wide_places = place_bytes_ == 4;
  state.node_rows = &node_rows_[section.number];
  state.node_stride = counted_sections_;
  state.counted_nodes = counted_nodes_;
  state.list = reinterpret_cast<ListedRow*>(&bay.room[bay_bytes_]) - section.page.rows;
  if (section.rows_on_card() && !on_card(section.places[kByColumn])) {
    state.page.by_column = section.page.by_row;
    state.page.column_stride = 1;
    state.row_step = static_cast<unsigned>(section.page.row_stride);
  }
  if (section.in_hold) {
    const Guests guests = hold_->guests(section.first, section.page.rows);
    state.gradients = guests.gradients;
    state.places = guests.places;
  } else if (on_card(state_place_)) {
    state.output_stride = job_.rows;
    state.margins = &margins_[output * job_.rows + section.first];
    state.gradients = &gradients_[output * job_.rows + section.first];
    state.places = &places_[section.first * place_bytes_];
  } else {
    state.output_stride = bay_rows_;
    state.margins = reinterpret_cast<double*>(bay.state.data());
    state.gradients = reinterpret_cast<Gradient*>(state.margins + bay_rows_ * job_.loss.outputs);
    state.places = state.gradients + bay_rows_ * job_.loss.outputs;
  }
  return state;
}

void Feeder::move_state(const Section& section, Bay& bay, unsigned uses, int output, bool to_card) {
  if (on_card(state_place_)) return;
  const auto move = [&](void* home, void* in_bay, Index bytes_a_row) {
    const Index bytes = section.page.rows * bytes_a_row;
    if (to_card) {
      staging_->upload({home, bytes}, state_place_, in_bay, bay.queue.stream, context_.team());
    } else {
      staging_->download(in_bay, bytes, home, state_place_, bay.queue.stream);
    }
  };
  for (int k = 0; k < ((uses & kEveryOutput) != 0 ? job_.loss.outputs : 1); ++k) {
    const Index at = (output + k) * job_.rows + section.first;
    if ((uses & kMargins) != 0) move(&margins_[at], bay.open.margins + k * bay_rows_, 8);
    if ((uses & kGradients) != 0) move(&gradients_[at], bay.open.gradients + k * bay_rows_, 8);
  }
  if ((uses & kPlaces) != 0)
    move(&places_[section.first * place_bytes_], bay.open.places, place_bytes_);
}

void Feeder::fetch(const Section& section, Bay& bay, Pass pass) {
  PageView& page = bay.open.page;
  char* room = bay.room.data();
  const auto bring = [&](auto*& values, const Layout& from, PagePart part) {
    if (values == nullptr || on_card(section.places[part])) return;
    values = reinterpret_cast<std::remove_reference_t<decltype(values)>>(room);
    room += staging_->upload(from, section.places[part], room, bay.queue.stream, context_.team());
  };
  const Index label_bytes = page.rows * Index{8};
  if ((pass.reads & kLabelValues) != 0) {
    for (double** labels : {&page.outcome, &page.weights})
      bring(*labels, {*labels, label_bytes}, kLabels);
  }
  if ((pass.reads & kOffsets) != 0) bring(page.offset, {page.offset, label_bytes}, kLabels);
  if ((pass.reads & kAllRows) != 0)
    bring(page.by_row, {page.by_row, page.rows * page.row_stride}, kByRow);
  if ((pass.reads & kSplitColumns) == 0 || section.rows_on_card()) return;
  bring(page.by_column,
        {page.by_column, page.rows, shape_.features, page.column_stride, split_columns_.data()},
        kByColumn);
  page.column_stride = page.rows;
  bay.open.column_ranks = column_ranks_.data();
}

void Feeder::prefetch(const Section& section, Pass pass) const {
  const PageView& page = section.page;
  const auto wanted = [&](unsigned uses, PagePart part) {
    return (pass.reads & uses) != 0 && section.places[part] == Place::kMapped;
  };
  if (wanted(kAllRows | kListedRows, kByRow))
    prefetch_mapped(page.by_row, page.rows * page.row_stride);
  if (wanted(kLabelValues, kLabels)) {
    for (const double* labels : {page.outcome, page.weights}) {
      if (labels != nullptr) prefetch_mapped(labels, page.rows * Index{8});
    }
  }
  if (!wanted(kSplitColumns, kByColumn) || section.rows_on_card()) return;
  for (Index j = 0; j < shape_.features; ++j) {
    if ((split_columns_[j / 32] >> j % 32 & 1) != 0)
      prefetch_mapped(page.by_column + j * page.column_stride, page.rows);
  }
}

void Feeder::read_margins(double* margins) const {
  queue().stream.wait();
  queue().stream.copy(margins, margins_.data(), margins_.bytes());
  queue().stream.wait();
}

Traffic Feeder::traffic() const {
  return {state_place_, hold_ ? hold_->capacity() : 0, staging_ ? staging_->moved_bytes() : 0};
}

}  // namespace ell::cuda
