#include "comm/mpi_queue.h"

#include <algorithm>

namespace ell::mpi {

std::shared_ptr<Call> Queue::push(std::unique_ptr<Payload> payload, int leaver) {
  const auto signature = static_cast<std::int64_t>(payload ? payload->signature() : 0);
  const auto call = calls_.emplace_back(std::make_shared<Call>());
  call->answers = {signature, ~signature, leaver + 1, payload ? 0 : 1};
  call->payload = std::move(payload);
  MPI_Iallreduce(MPI_IN_PLACE, call->answers.data(), static_cast<int>(call->answers.size()),
                 MPI_INT64_T, MPI_MAX, comm_, &call->roll_call);
  ++pushed_;
  return call;
}

void Queue::advance() {
  for (const std::shared_ptr<Call>& call : calls_) {
    if (call->stage == Call::Stage::kCalling) {
      int is_answered = 0;
      MPI_Test(&call->roll_call, &is_answered, MPI_STATUS_IGNORE);
      // All ranks must post their payloads in one order.
      if (is_answered == 0) break;
      const bool all_agree = call->answers[0] == ~call->answers[1] && call->answers[3] == 0;
      if (all_agree) call->payload->post();
      call->stage = all_agree ? Call::Stage::kMoving : Call::Stage::kRefused;
    }
    if (call->stage == Call::Stage::kMoving && call->payload->test()) {
      call->stage = Call::Stage::kOver;
    }
    if (call->is_settled()) call->payload.reset();
  }
  std::erase_if(calls_, [](const std::shared_ptr<Call>& call) { return call->is_settled(); });
}

bool Queue::is_moving() const {
  return std::ranges::contains(calls_, Call::Stage::kMoving,
                               [](const std::shared_ptr<Call>& call) { return call->stage; });
}

}  // namespace ell::mpi
