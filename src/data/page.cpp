#include "data/page.h"

namespace ell {

void copy_labels(const PageView& from, const PageView& to, int outcomes) {
  copy_labels(from, to, outcomes, std::memmove);
}

Page allocate_page(const PageShape& shape, ByPart<Place> places, const Budget& budget) {
  Page page{shape, places, {}, 0};
  for (size_t first = 0, end = 0; first < kPageParts.size(); first = end) {
    Index bytes = 0;
    for (; end < kPageParts.size() && places[end] == places[first]; ++end) {
      bytes += shape.bytes(kPageParts[end]);
    }
    const std::shared_ptr<void> resource = budget.allocate(places[first], bytes);
    char* start = static_cast<char*>(resource.get());
    for (size_t part = first; part < end; ++part) {
      page.parts[part] = {resource, start};
      start += shape.bytes(kPageParts[part]);
    }
  }
  return page;
}

}  // namespace ell
