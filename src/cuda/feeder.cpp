#include "cuda/feeder.h"

#include <algorithm>

#include "cuda/row_reader.h"
#include "data/placement.h"
#include "memory/file.h"

namespace ell::cuda {
namespace {

constexpr Index kMostListedRows = Index{1} << 25;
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

Feeder::Feeder(const TrainingJob& job, int trees, Context& context)
    : job_(job),
      context_(context),
      shape_(job.pages.front().shape),
      trees_(trees),
      place_bytes_(most_nodes(job.settings, trees) > 1 << 16 ? 4 : 2),
      state_bytes_(state_bytes_a_row(job.loss.outputs, place_bytes_ * trees)),
      state_place_(place_for_state(shape_, job.rows * state_bytes_, context.budget())),
      margins_(context.budget(), state_place_, job.rows * job.loss.outputs),
      gradients_(context.budget(), state_place_, job.rows * job.loss.outputs),
      places_(context.budget(), state_place_, job.rows * place_bytes_ * trees),
      cache_(shape_.columns, 0),
      column_places_(context.budget(), Place::kDevice, shape_.columns) {
  bool streaming = !on_card(state_place_);
  Index row_bytes = 0;
  for (const Page& page : job.pages) {
    streaming = streaming || !on_card(page.places[kByRow]) || !on_card(page.places[kLabels]);
    off_card_rows_ += on_card(page.places[kByRow]) ? 0 : page.rows;
    row_bytes += page.rows * page.shape.row_bytes();
  }
  const Index room = context.budget().room(Side::kDevice);
  const Index listed = kListedBytes * trees;
  if (!streaming) {
    const Index rows = section_rows(lesser(room / 2 / listed, kMostListedRows / trees));
    cut_sections(rows, rows);
    add_bay(false);
    return;
  }
  const Index labels = shape_.labels_a_row() * 8;
  const Index fetched = std::max({row_bytes / job.rows, labels, Index{1}});
  const Index bytes = fetched + listed + 5 + (on_card(state_place_) ? 0 : state_bytes_);
  const Index rows = section_rows(
      lesser(lesser(kStreamedBytes / fetched, kMostListedRows / trees), room / 8 / bytes));
  // Rows on the card need only their list, or in turn their labels, so a bay takes more of them.
  const Index roomier = rows * (fetched + listed) / greater(listed, labels);
  cut_sections(on_card(state_place_) ? section_rows(roomier) : rows,
               section_rows(lesser(rows, off_card_rows_ / 4)));
  reach_ = gpu::reach();
  staging_.emplace(context.budget());
  add_bay(true);
  add_bay(true);
}

Index Feeder::bay_bytes_for(const Section& section) const {
  const PageView& page = section.page;
  const Index rows = round_up(page.rows, kRowAlignment);
  const Index list = rows * kListedBytes * trees_;
  const Index labels = on_card(section.places[kLabels]) ? 0 : rows * shape_.labels_a_row() * 8;
  if (section.rows_on_card()) return greater(list, labels);
  return greater(list + (shape_.is_sparse() ? bytes_by_row(page) : rows * page.row_stride), labels);
}

void Feeder::cut_sections(Index rows_on_card, Index rows_off_card) {
  Index first = 0;
  Index first_cached = 0;
  for (const Page& page : job_.pages) {
    const bool is_on_card = on_card(page.places[kByRow]);
    const Index parts = divide_up(page.rows, is_on_card ? rows_on_card : rows_off_card);
    const Index even = round_up(divide_up(page.rows, parts), kRowAlignment);
    for (Index top = 0; top < page.rows; top += even) {
      const auto count = static_cast<int>(lesser(even, page.rows - top));
      all_.push_back({page.view().narrowed(static_cast<int>(top), count), page.places, first,
                      static_cast<Index>(all_.size()), first_cached});
      (is_on_card ? on_card_ : off_card_).push_back(all_.back());
      first += count;
      first_cached += is_on_card ? 0 : count;
      bay_bytes_ = greater(bay_bytes_, bay_bytes_for(all_.back()));
    }
    if (!is_on_card || !on_card(state_place_)) bay_rows_ = greater(bay_rows_, even);
  }
  hold_section_rows_ = bay_bytes_ / kListedBytes;
  counted_sections_ =
      static_cast<Index>(all_.size()) + divide_up(off_card_rows_, hold_section_rows_);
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
  return (job_.settings.max_depth + 1) * counted_sections_ * static_cast<Index>(sizeof(NodeRows));
}

void Feeder::count_frontiers(int nodes) {
  counted_nodes_ = nodes;
  node_rows_.reserve(context_.budget(), Place::kDevice,
                     (job_.settings.max_depth + 1) * counted_sections_ * nodes);
}

void Feeder::sweep(const Sections& sections, Pass pass, int output, const Step& step) {
  pipeline(
      sections, pass, output, [&](const Section&, Bay& bay) { step(bay.queue, bay.open); },
      nullptr);
}

bool Feeder::expand(const NodeBatch& batch, const std::vector<int>& columns, int output,
                    const TreeState& tree, bool keep) {
  const bool at_top = batch.depth == kAboveRoots;
  Sections beside_hold;
  if (is_in_hold_) {
    beside_hold = on_card_;
    beside_hold.insert(beside_hold.end(), in_hold_.begin(), in_hold_.end());
  } else if (!off_card_.empty() && narrow_.empty() && !at_top && !shape_.is_sparse()) {
    plan_columns(columns);
  }
  const auto is_packed = [&](const Section& section) {
    return !batch.last && !section.rows_on_card() && !shape_.is_sparse();
  };
  const auto list_rows = [&](const Section& section, Bay& bay) {
    if (is_packed(section)) {
      bay.open.marks = bay.marks.data();
      if (tree.trees > 1) bay.queue.stream.zero(bay.marks.data(), bay.marks.bytes());
    }
    if (at_top) {
      list_roots(bay.queue, bay.open, tree);
    } else {
      route(bay.queue, bay.open, tree, batch);
    }
    if (!is_packed(section)) return;
    rank_marked(bay.queue, bay.open, bay.packing());
    report_marks(section, bay);
    renumber_listed(bay.queue, bay.open, tree, batch, bay.packing());
  };
  const auto add_listed_rows = [&](const Section& section, Bay& bay) {
    if (is_packed(section)) keep = fetch_marked(section, bay, tree, keep);
    build_histograms(bay.queue, bay.open, tree, batch);
  };
  // The first roots to be routed leave the other trees' places as they were.
  const bool reads_places = batch.depth > 0 || (!at_top && batch.width < tree.trees);
  const unsigned reads = (at_top ? 0U : kSplitColumns) | (reads_places ? kPlaces : 0U) |
                         (batch.last ? 0U : kGradients | kListedRows);
  pipeline(is_in_hold_ ? beside_hold : growing(), {reads, at_top ? 0U : kPlaces}, output, list_rows,
           batch.last ? Stage() : add_listed_rows);
  if (hold_ && !keep && !is_in_hold_) hold_->clear();
  return keep;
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
  state.first_row = section.first;
  state.is_sampled = job_.sampling.samples_rows();
  state.row_step = 1;
  state.wide_places = place_bytes_ == 4;
  state.node_rows = &node_rows_[section.number];
  state.node_stride = counted_sections_;
  state.counted_nodes = counted_nodes_;
  state.list =
      reinterpret_cast<ListedRow*>(&bay.room[bay_bytes_]) - Index{section.page.rows} * trees_;
  if (section.rows_on_card() && !on_card(section.places[kByColumn])) {
    state.page.by_column = section.page.by_row;
    state.page.column_stride = 1;
    state.row_step = static_cast<unsigned>(section.page.row_stride);
    if (section.kind == Section::Kind::kNarrow) state.cache.places = column_places_.data();
  }
  if (section.kind == Section::Kind::kHold) {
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
      staging_->download(in_bay, bytes, home, state_place_, bay.queue.stream, context_.team());
    }
  };
  const int outputs = (uses & kOneOutput) != 0                           ? 1
                      : (uses & kEveryOutput) != 0 || job_.vector_leaves ? job_.loss.outputs
                                                                         : trees_from(output);
  for (int k = 0; k < outputs; ++k) {
    const Index at = (output + k) * job_.rows + section.first;
    if ((uses & kMargins) != 0) move(&margins_[at], bay.open.margins + k * bay_rows_, 8);
    if ((uses & kGradients) != 0) move(&gradients_[at], bay.open.gradients + k * bay_rows_, 8);
  }
  for (int k = 0; (uses & kPlaces) != 0 && k < trees_from(output); ++k) {
    move(&places_[(k * job_.rows + section.first) * place_bytes_],
         static_cast<char*>(bay.open.places) + k * bay_rows_ * place_bytes_, place_bytes_);
  }
}

void Feeder::fetch(const Section& section, Bay& bay, Pass pass) {
  PageView& page = bay.open.page;
  char* room = bay.room.data();
  const auto bring = [&](auto*& values, const Layout& from, PagePart part) {
    if (values == nullptr || on_card(section.places[part])) return;
    values = reinterpret_cast<std::remove_reference_t<decltype(values)>>(room);
    const Index bytes =
        staging_->upload(from, section.places[part], room, bay.queue.stream, context_.team());
    room += round_up(bytes, 8);
  };
  const Index label_bytes = page.rows * Index{8};
  if ((pass.reads & kLabelValues) != 0 && !on_card(section.places[kLabels])) {
    bring(page.outcome, {page.outcome, label_bytes, shape_.outcomes, page.outcome_stride * 8},
          kLabels);
    page.outcome_stride = page.rows;
    bring(page.weights, {page.weights, label_bytes}, kLabels);
  }
  if ((pass.reads & kOffsets) != 0) bring(page.offset, {page.offset, label_bytes}, kLabels);
  if (section.rows_on_card()) return;
  const unsigned whole = shape_.is_sparse() ? kAllRows | kListedRows | kSplitColumns : kAllRows;
  if ((pass.reads & whole) != 0) {
    page = upload_rows(page, section.places[kByRow], room, *staging_, bay.queue.stream,
                       context_.team());
  } else if ((pass.reads & kSplitColumns) != 0) {
    fetch_columns(section, bay);
  }
}

void Feeder::prefetch(const Section& section, Pass pass) const {
  const PageView& page = section.page;
  const auto wanted = [&](unsigned uses, PagePart part) {
    return (pass.reads & uses) != 0 && section.places[part] == Place::kMapped;
  };
  if (wanted(kLabelValues, kLabels)) {
    for (int k = 0; k < shape_.outcomes; ++k)
      prefetch_mapped(page.outcome + k * page.outcome_stride, page.rows * Index{8});
    if (page.weights != nullptr) prefetch_mapped(page.weights, page.rows * Index{8});
  }
  if (shape_.is_sparse()) {
    if (!wanted(kAllRows | kListedRows | kSplitColumns, kByRow)) return;
    const Layout entries = runs_by_row(page).back();
    if (entries.item_bytes > 0) prefetch_mapped(entries.start, entries.item_bytes);
    return;
  }
  if (wanted(kAllRows | kListedRows, kByRow))
    prefetch_mapped(page.by_row, page.rows * page.row_stride);
  if (!wanted(kSplitColumns, kByColumn) || section.rows_on_card()) return;
  const auto column = [&](Index j) {
    prefetch_mapped(page.by_column + j * page.column_stride, page.rows);
  };
  std::for_each(columns_.entering.begin(), columns_.entering.end(), column);
  for (Index j = 0; j < shape_.columns; ++j) {
    if (columns_.places[j] < 0) column(j);
  }
}

void Feeder::copy_state(void* to, const void* from, Index bytes) const {
  queue().stream.wait();
  queue().stream.copy(to, from, bytes);
  queue().stream.wait();
}

Traffic Feeder::traffic() const {
  return {state_place_, hold_ ? hold_->capacity() : 0, staging_ ? staging_->moved_bytes() : 0};
}

}  // namespace ell::cuda
