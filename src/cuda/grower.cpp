// Rounds on the GPU: gradients, their sample, the trees, and their leaves.
#include <utility>

#include "cuda/backend.h"
#include "cuda/graph.h"
#include "cuda/planter.h"
#include "data/placement.h"

namespace ell::cuda {
namespace {

constexpr int kRoundsInFlight = 2;
constexpr size_t kMostSectionsAGraph = 256;

class GpuGrower final : public Grower {
 public:
  GpuGrower(const TrainingJob& job, Context& context)
      : job_(job),
        comm_(context.comm()),
        driver_claim_(context.budget().claim(Side::kDevice, kDriverBytes)),
        feeder_(job, agreed_trees(trees_at_once(job, context.budget()), context.comm()), context),
        planter_(job, feeder_, context) {
    const Budget& budget = context.budget();
    if (job.sampling.samples_rows()) sampler_.reserve(budget, Place::kDevice, 1);
    if (by_gradient()) sizes_.reserve(budget, Place::kDevice, kExponentSlots);
    if (planter_.unattended()) {
      grown_.reserve(budget, Place::kDevice, kRoundsInFlight * planter_.node_capacity());
    }
    for (int output = 0; output < job.loss.outputs; ++output) {
      sweep({kOffsets, kMargins | kOneOutput}, output,
            [&](const Queue& queue, const PageState& state) {
              start_margins(queue, state, job.intercept[output]);
            });
    }
    planter_.use_spare_room();
    if (planter_.unattended() && feeder_.all().size() <= kMostSectionsAGraph) {
      round_.emplace(stream(), [&] { enqueue_round(); });
    }
  }

  // An error may leave work queued on what is about to be freed.
  ~GpuGrower() override { gpu::drain(); }

  // The card goes on to the next round while the host takes this one's trees.
  Round grow_round(bool more) override {
    if (!planter_.unattended()) return grow_attended(more);
    for (const int end = finished_ + (more ? kRoundsInFlight : 1); started_ < end; ++started_) {
      start_round(more);
      if (round_) {
        round_->replay(stream());
      } else {
        enqueue_round();
      }
      round_ends_[started_ % kRoundsInFlight].follow(stream());
    }
    const Index place = finished_++ % kRoundsInFlight;
    Tree nodes(planter_.node_capacity());
    round_ends_[place].copy(nodes.data(), &grown_[place * planter_.node_capacity()],
                            grown_.bytes() / kRoundsInFlight);
    round_ends_[place].wait();
    Round round;
    round.add_trees(std::move(nodes), feeder_.trees());
    return round;
  }

  void write_margins(const double* margins) override { feeder_.write_margins(margins); }
  void write_gradients(const Gradient* gradients) override { feeder_.write_gradients(gradients); }

  // Ends training, because it adds the tree that the next round would have.
  void read_margins(double* margins) override {
    if (advances_at_once()) enqueue_leaves(0);
    feeder_.read_margins(margins);
  }

  Traffic traffic() override {
    Traffic traffic = feeder_.traffic();
    traffic.moved_bytes += planter_.gathered_bytes();
    return traffic;
  }

 private:
  const gpu::Stream& stream() const { return feeder_.queue().stream; }
  bool by_gradient() const { return job_.sampling.samples_rows() && job_.sampling.by_gradient; }

  // Whether the passes between trees are one.
  bool advances_at_once() const {
    return job_.loss.outputs == 1 && !by_gradient() && !job_.is_steered;
  }

  void sweep(Pass pass, int output, const Feeder::Step& step) {
    feeder_.sweep(feeder_.all(), pass, output, step);
  }

  // What a round draws is sent ahead of it, so that its graph stays the same.
  void start_round(bool more) {
    planter_.start_round(job_.first_round + started_, more);
    if (job_.sampling.samples_rows() && !by_gradient()) send_sampler({});
  }

  void send_sampler(const SizeCounts& sizes) {
    const RowSampler sampler(job_.sampling, job_.first_round + started_, sizes);
    stream().copy(sampler_.data(), &sampler, sizeof sampler);
  }

  void enqueue_gradients() {
    const int outputs = job_.loss.outputs;
    if (advances_at_once()) {
      return sweep({kLabelValues | kMargins | kPlaces, kMargins | kGradients}, 0,
                   [&](const Queue& queue, const PageState& state) {
                     advance(queue, state, planter_.tree(), job_.loss, sampler_.data());
                   });
    }
    if (by_gradient()) stream().zero(sizes_.data(), sizes_.bytes());
    const Pass pass = job_.is_steered
                          ? Pass{by_gradient() ? kGradients | kEveryOutput : 0U, 0}
                          : Pass{kLabelValues | kMargins | kEveryOutput, kGradients | kEveryOutput};
    sweep(pass, 0, [&](const Queue& queue, const PageState& state) {
      if (!job_.is_steered) compute_gradients(queue, state, job_.loss);
      if (by_gradient()) count_sizes(queue, state, outputs, sizes_.data());
    });
    if (by_gradient()) {
      SizeCounts sizes{};
      stream().copy(sizes.data(), sizes_.data(), sizes_.bytes());
      stream().wait();
      comm_.all_reduce(sizes, Fold::kSum);
      send_sampler(sizes);
    }
    if (!job_.sampling.samples_rows()) return;
    sweep({kGradients | kEveryOutput, kGradients | kEveryOutput}, 0,
          [&](const Queue& queue, const PageState& state) {
            sample_rows(queue, state, outputs, sampler_.data());
          });
  }

  void enqueue_leaves(int output) {
    sweep({kMargins | kPlaces, kMargins}, output, [&](const Queue& queue, const PageState& state) {
      add_leaves(queue, state, planter_.tree(output));
    });
  }

  // Returns false if the ranks have found an infinite gradient, and grown nothing.
  bool grow_trees(int output) {
    if (advances_at_once()) return planter_.grow(output);
    sweep({kGradients, 0}, output, [&](const Queue& queue, const PageState& state) {
      count_exponents(queue, state, planter_.tree(output));
    });
    if (!planter_.grow(output)) return false;
    if (!job_.is_steered) enqueue_leaves(output);
    return true;
  }

  void enqueue_round() {
    enqueue_gradients();
    grow_trees(0);
    publish(feeder_.queue(), planter_.tree(), grown_.data(), kRoundsInFlight,
            static_cast<int>(planter_.node_capacity()));
  }

  Round grow_attended(bool more) {
    start_round(more);
    enqueue_gradients();
    ++started_;
    if (job_.vector_leaves) {
      if (!grow_trees(0)) return diverged_round(job_);
      return {{planter_.nodes()}, planter_.leaf_vectors()};
    }
    Round round;
    for (int output = 0; output < job_.loss.outputs; output += feeder_.trees()) {
      if (!grow_trees(output)) return diverged_round(job_);
      round.add_trees(planter_.nodes(), feeder_.trees_from(output));
    }
    return round;
  }

  const TrainingJob& job_;
  Comm& comm_;
  std::shared_ptr<void> driver_claim_;
  Feeder feeder_;
  Planter planter_;
  Array<RowSampler> sampler_;
  Array<Index> sizes_;
  Array<Node> grown_;  // [round in flight][node]
  std::array<gpu::Stream, kRoundsInFlight> round_ends_;
  int started_ = 0;
  int finished_ = 0;
  std::optional<Graph> round_;
};

}  // namespace

std::unique_ptr<Grower> make_grower(const TrainingJob& job, Context& context) {
  return std::make_unique<GpuGrower>(job, context);
}

}  // namespace ell::cuda
