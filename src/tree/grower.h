// The back ends' part of training: gradients, histograms, splits and routing.
#pragma once

#include <vector>

#include "data/cuts.h"
#include "data/page.h"
#include "loss/loss.h"
#include "tree/node.h"
#include "tree/settings.h"

namespace ell {

struct TrainingJob {
  const std::vector<Feature>& features;
  std::vector<Page> pages;
  Index rows;
  Loss loss;
  std::vector<double> intercept;
  TreeSettings settings;
};

struct Traffic {
  Place row_state;
  Index hold_rows;    // that the card can take at once, of pages that are not on it
  Index moved_bytes;  // between the host and the card, while growing trees
};

class Grower {
 public:
  virtual ~Grower() = default;

  // Grows one tree for each output, and adds them to the rows' margins.
  // If `more` will be asked for, the next round may be started.
  virtual std::vector<Tree> grow_round(bool more) = 0;

  // Writes the margins as a column-major matrix of rows by outputs.
  virtual void read_margins(double* margins) = 0;

  virtual Traffic traffic() = 0;
};

}  // namespace ell
