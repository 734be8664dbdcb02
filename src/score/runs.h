// Rows in the order of a key, in runs of equal keys.
#pragma once

#include "base/fixed_point.h"
#include "loss/quantile.h"
#include "score/totals.h"

namespace ell {

// How many of values[kStep], values[2 * kStep] and so on equal values[0], of at most `room`.
// They must be in order.
template <int kStep, class T>
ELL_SHARED int count_equal(const T* values, int room) {
  int known = 0;
  int span = 1;
  while (span <= room - known && values[kStep * (known + span)] == *values) {
    known += span;
    span += lesser(span, room - known);
  }
  for (span = lesser(span - 1, room - known); span > 0;) {
    const int half = span - span / 2;
    const bool is_equal = values[kStep * (known + half)] == *values;
    known += is_equal ? half : 0;
    span = is_equal ? span - half : half - 1;
  }
  return known;
}

struct Places {
  int first;
  int end;

  ELL_SHARED int size() const { return end - first; }
};

// The places, `within` some that are in order, whose values equal that at `place`.
template <class T>
ELL_SHARED Places ties_of(const T* values, int place, Places within) {
  return {place - count_equal<-1>(values + place, place - within.first),
          place + 1 + count_equal<1>(values + place, within.end - place - 1)};
}

// Only the rows with weight have a place.
struct RunsView {
  int places;
  int count;
  const std::uint32_t* row;  // [place]
  const int* run;            // [place]
  const int* start;          // [run], and then `places`

  ELL_SHARED Places places_of(Index of) const { return {start[of], start[of + 1]}; }
  ELL_SHARED Places around(Index place) const { return places_of(run[place]); }
};

struct Runs : RunsView {
  Array<std::uint32_t> rows;
  Array<int> runs;
  Array<int> starts;

  const RunsView& view() const { return *this; }
};

// Runs rise with `sign` times `values`. Within one, rows keep their order.
template <class Runner, class T>
Runs find_runs(Runner& runner, LabelColumns labels, const T* values, double sign) {
  typename Runner::Sorter sorter(runner, labels.rows);
  std::uint64_t* keys = sorter.keys();
  std::uint32_t* rows = sorter.values();
  const auto places = static_cast<int>(runner
                                           .template sums<1>(
                                               labels.rows,
                                               ELL_LAMBDA(Index row, double* terms) {
                                                 const bool counts = labels.weight(row) > 0;
                                                 keys[row] = counts
                                                                 ? key_of_number(sign * values[row])
                                                                 : ~std::uint64_t{0};
                                                 rows[row] = static_cast<std::uint32_t>(row);
                                                 terms[0] = counts ? 1 : 0;
                                               })[0]
                                           .value());
  sorter.sort(labels.rows);
  keys = sorter.keys();

  Runs found{};
  found.places = places;
  found.rows = runner.template array<std::uint32_t>(places);
  found.runs = runner.template array<int>(places);
  int* run = found.runs.data();
  runner.each(places, 2, ELL_LAMBDA(Index i) { run[i] = i > 0 && keys[i] != keys[i - 1] ? 1 : 0; });
  const typename Runner::template Scanner<int> scanner(runner, places);
  scanner.scan(run, places);
  if (places > 0) {
    runner.copy(&found.count, run + places - 1, sizeof(int));
    ++found.count;
  }
  found.starts = runner.template array<int>(Index{found.count} + 1);
  int* start = found.starts.data();
  runner.each(
      places, 2, ELL_LAMBDA(Index i) {
        if (i == 0 || run[i] != run[i - 1]) start[run[i]] = static_cast<int>(i);
      });
  runner.copy(start + found.count, &places, sizeof(int));
  runner.copy(found.rows.data(), sorter.values(), found.rows.bytes());
  found.row = found.rows.data();
  found.run = run;
  found.start = start;
  return found;
}

}  // namespace ell
