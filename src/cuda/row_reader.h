// Brings the rows of pages to the card for a walk. Few pages stay there; many pass through a
// window.
#pragma once

#include <functional>
#include <optional>

#include "data/page.h"
#include "memory/context.h"
#include "memory/staging.h"

namespace ell::cuda {

// The runs of bytes that a view has by row: one if it is dense, two if sparse. The host must be
// able to read the page.
std::vector<Layout> runs_by_row(const PageView& page);

// What those take on the card.
Index bytes_by_row(const PageView& page);

// Copies them to `room`, and returns the view of them there.
PageView upload_rows(PageView page, Place place, char* room, Staging& staging,
                     const gpu::Stream& stream, Team& team);

class RowReader {
 public:
  RowReader(std::vector<Page> pages, const gpu::Stream& stream, Context& context);

  // Work on a view must be queued in the stream.
  void for_each(const std::function<void(const PageView&)>& visit);

 private:
  struct Stretch {
    PageView page;
    Place place;
  };

  std::vector<Page> pages_;
  const gpu::Stream& stream_;
  Context& context_;
  std::vector<Stretch> stretches_;
  Array<char> room_;
  std::optional<Staging> staging_;
};

}  // namespace ell::cuda
