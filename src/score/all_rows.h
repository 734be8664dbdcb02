// What needs all the rows in one order, such as AUC and Cox's risk sets, is found by every rank
// from a copy of all ranks' labels and margins. One rank needs no copy.
#pragma once

#include "comm/comm.h"
#include "score/label_columns.h"
#include "score/metric.h"
#include "score/runner.h"

namespace ell {

template <class Runner>
class AllRows {
 public:
  AllRows(Runner& runner, const LabelColumns& own, int outputs)
      : runner_(runner), comm_(own.comm), outputs_(outputs), labels_(own) {
    if (comm_ == nullptr) return;
    rows_ = comm_->each(own.rows);
    first_ = comm_->before(own.rows);
    labels_.rows = sortable(own.all_rows);
    labels_.groups = nullptr;
    labels_.comm = nullptr;
    margins_ = runner.template array<double>(labels_.rows * outputs);
    labels_.outcome = keep(own.outcome, own.outcomes);
    if (own.weights != nullptr) labels_.weights = keep(own.weights, 1);
    if (own.offset != nullptr) labels_.offset = keep(own.offset, 1);
  }

  const LabelColumns& labels() const { return labels_; }

  // Where this rank's rows begin.
  Index first() const { return first_; }

  const double* margins(const double* own) const {
    return comm_ == nullptr ? own : gather(own, outputs_, margins_.data());
  }

 private:
  const double* keep(const double* own, int columns) {
    kept_.push_back(runner_.template array<double>(labels_.rows * columns));
    return gather(own, columns, kept_.back().data());
  }

  const double* gather(const double* own, int columns, double* to) const {
    constexpr Index kBytes = sizeof(double);
    const Index count = rows_[comm_->rank()];
    std::vector<double> column(labels_.rows);
    for (int k = 0; k < columns; ++k) {
      runner_.copy(column.data() + first_, own + k * count, count * kBytes);
      comm_->fill_in(column.data(), rows_);
      runner_.copy(to + k * labels_.rows, column.data(), labels_.rows * kBytes);
    }
    return to;
  }

  Runner& runner_;
  Comm* comm_;
  int outputs_;
  LabelColumns labels_;
  std::vector<Index> rows_;  // of each rank
  Index first_ = 0;
  std::vector<Array<double>> kept_;
  Array<double> margins_;
};

// `make(labels)` gives the metric of all the rows.
template <class Runner>
class MetricOfAllRows final : public Metric {
 public:
  template <class Make>
  MetricOfAllRows(Runner& runner, const LabelColumns& own, int outputs, Make make)
      : all_(runner, own, outputs), metric_(make(all_.labels())) {}

  double measure(const double* margins) override { return metric_->measure(all_.margins(margins)); }

 private:
  AllRows<Runner> all_;
  std::unique_ptr<Metric> metric_;
};

}  // namespace ell
