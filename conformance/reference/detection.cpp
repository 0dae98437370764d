#include "conformance/reference/detection.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <queue>
#include <utility>

#include "conformance/reference/convert.h"
#include "conformance/reference/window.h"

namespace npusim::reference {
namespace {

struct Rectangle {
  float top;
  float left;
  float bottom;
  float right;

  float area() const { return (bottom - top) * (right - left); }
};

float intersection_over_union(const Rectangle& a, const Rectangle& b) {
  if (a.area() <= 0 || b.area() <= 0) return 0;
  const float height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  const float width = std::min(a.right, b.right) - std::max(a.left, b.left);
  const float shared = std::max(height, 0.0F) * std::max(width, 0.0F);
  return shared / (a.area() + b.area() - shared);
}

struct Contender {
  std::int64_t box = 0;
  float score = 0;
  std::int64_t rivals_met = 0;  // the survivors that have already lowered its score

  bool operator<(const Contender& other) const { return score < other.score; }
};

std::vector<float> as_reals(const Tensor& tensor) {
  if (tensor.type() == Type::Float32) return tensor.reals();
  return dequantize(tensor, {Type::Float32}).reals();
}

// The middle and half the size of a box along one axis. TFLite works these out in double.
std::pair<float, float> decode_axis(double shift, double log_size, double middle, double size) {
  return {static_cast<float>(shift * size + middle),
          static_cast<float>(0.5 * std::exp(log_size) * size)};
}

// Encodings and anchors are both (y, x, height, width).
std::vector<Rectangle> decode_boxes(const Tensor& encodings, const Tensor& anchors,
                                    const DetectionRule& rule) {
  const std::vector<float> codes = as_reals(encodings);
  // Beside quantized encodings TFLite takes the anchors for codes too, and a missing scale for 0.
  const bool unscaled = encodings.type() != Type::Float32 && anchors.type() == Type::Float32;
  const std::vector<float> priors =
      unscaled ? std::vector<float>(anchors.size()) : as_reals(anchors);
  std::vector<Rectangle> boxes(encodings.shape()[1]);
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    const float* code = &codes[i * encodings.shape()[2]];
    const float* prior = &priors[i * 4];
    const auto [y, dy] = decode_axis(double{code[0]} / rule.y_scale,
                                     double{code[2]} / rule.height_scale, prior[0], prior[2]);
    const auto [x, dx] = decode_axis(double{code[1]} / rule.x_scale,
                                     double{code[3]} / rule.width_scale, prior[1], prior[3]);
    boxes[i] = {y - dy, x - dx, y + dy, x + dx};
  }
  return boxes;
}

struct Detection {
  std::int64_t box = 0;
  std::int64_t label = 0;
  float score = 0;
};

// Of equal scores, the earlier one stays first.
void sort_by_score(std::vector<Detection>& detections) {
  std::ranges::stable_sort(detections, std::greater(), &Detection::score);
}

class Detector {
 public:
  Detector(std::vector<Rectangle> boxes, const Tensor& scores, const DetectionRule& rule)
      : boxes_(std::move(boxes)),
        scores_(as_reals(scores)),
        columns_(scores.shape()[2]),
        rule_(rule) {}

  std::vector<Detection> class_by_class() const {
    std::vector<Detection> best;
    std::vector<Detection> entrants(boxes_.size());
    for (std::int64_t label = 0; label < rule_.classes; ++label) {
      for (std::int64_t box = 0; box < std::ssize(boxes_); ++box) {
        entrants[box] = {box, label, scores_of(box)[label]};
      }
      const std::vector<Detection> winners = thin_out(entrants, rule_.detections_per_class);
      best.insert(best.end(), winners.begin(), winners.end());
      sort_by_score(best);
      best.resize(std::min<std::size_t>(best.size(), rule_.most_detections));
    }
    return best;
  }

  std::vector<Detection> by_best_class() const {
    std::vector<Detection> entrants(boxes_.size());
    for (std::int64_t box = 0; box < std::ssize(boxes_); ++box)
      entrants[box] = best_classes(box)[0];
    return thin_out(entrants, rule_.most_detections);
  }

  // The order of equal scores is that of std::partial_sort, which TFLite calls.
  std::vector<Detection> best_classes(std::int64_t box) const {
    std::vector<Detection> classes(rule_.classes);
    for (std::int64_t label = 0; label < rule_.classes; ++label) {
      classes[label] = {box, label, scores_of(box)[label]};
    }
    const int kept = std::min(rule_.classes_per_detection, rule_.classes);
    std::partial_sort(classes.begin(), classes.begin() + kept, classes.end(),
                      [](const Detection& a, const Detection& b) { return a.score > b.score; });
    classes.resize(kept);
    return classes;
  }

  const Rectangle& rectangle(std::int64_t box) const { return boxes_[box]; }

 private:
  const float* scores_of(std::int64_t box) const {
    return &scores_[(box + 1) * columns_ - rule_.classes];
  }

  // Takes boxes from the best down, and drops each that overlaps one already taken.
  std::vector<Detection> thin_out(std::vector<Detection> entrants, std::int64_t most) const {
    std::erase_if(entrants, [&](const Detection& entrant) {
      return !(entrant.score >= rule_.score_threshold);
    });
    sort_by_score(entrants);
    std::vector<Detection> taken;
    for (const Detection& entrant : entrants) {
      if (std::ssize(taken) == most) break;
      const bool hidden = std::ranges::any_of(taken, [&](const Detection& earlier) {
        return intersection_over_union(boxes_[earlier.box], boxes_[entrant.box]) >
               rule_.overlap_threshold;
      });
      if (!hidden) taken.push_back(entrant);
    }
    return taken;
  }

  std::vector<Rectangle> boxes_;
  std::vector<float> scores_;
  std::int64_t columns_;
  const DetectionRule& rule_;
};

void check_detection_operands(const Tensor& encodings, const Tensor& scores, const Tensor& anchors,
                              const DetectionRule& rule) {
  require(encodings.rank() == 3 && encodings.shape()[0] == 1 && encodings.shape()[2] >= 4,
          "the box encodings must be [1, boxes, 4]");
  const std::int64_t boxes = encodings.shape()[1];
  require(anchors.shape() == Shape{boxes, 4}, "there must be one anchor of 4 values for each box");
  require(rule.classes > 0 && rule.most_detections >= 0 && rule.classes_per_detection > 0 &&
              (!rule.class_by_class || rule.detections_per_class > 0),
          "the counts of classes and detections must be positive");
  require(scores.shape() == Shape{1, boxes, rule.classes} ||
              scores.shape() == Shape{1, boxes, std::int64_t{rule.classes} + 1},
          "the scores must be [1, boxes, classes], with at most one background class");
  require(rule.overlap_threshold > 0 && rule.overlap_threshold <= 1,
          "the overlap threshold must lie above 0, and at most at 1");
  require_bounded_work(
      std::max<std::int64_t>(scores.size(), rule.classes),
      std::min<std::int64_t>(boxes, std::max(rule.most_detections, rule.detections_per_class)) +
          16);
}

}  // namespace

// Takes the best box from a heap. If the survivors leave its score as it is, it survives too; if
// they lower it, it goes back to compete with what it has left. Quantized scores often tie, and
// then the heap's own order decides, so this pushes and pops in the order in which TFLite does.
Survivors suppress_non_maxima(const Tensor& boxes, const Tensor& scores, const Suppression& rule) {
  require(boxes.shape() == Shape{scores.size(), 4}, "there must be 4 coordinates for each score");
  require(rule.most_boxes >= 0 && rule.most_boxes <= kMaxElements && rule.softness >= 0,
          "the count of boxes and the softness must not be negative");
  require_bounded_work(scores.size(), 16 * std::min(rule.most_boxes, scores.size()));
  const auto rectangle = [&](std::int64_t box) {
    const float y1 = boxes.real(4 * box), x1 = boxes.real(4 * box + 1);
    const float y2 = boxes.real(4 * box + 2), x2 = boxes.real(4 * box + 3);
    return Rectangle{std::min(y1, y2), std::min(x1, x2), std::max(y1, y2), std::max(x1, x2)};
  };
  std::priority_queue<Contender> heap;
  for (std::int64_t box = 0; box < scores.size(); ++box) {
    if (scores.real(box) > rule.score_threshold) heap.push({box, scores.real(box)});
  }
  Survivors survivors{std::vector<std::int64_t>(rule.most_boxes),
                      std::vector<float>(rule.most_boxes)};
  const std::int64_t most = std::min<std::int64_t>(rule.most_boxes, std::ssize(heap));
  const float decay = rule.softness > 0 ? -0.5F / rule.softness : 0;
  while (survivors.count < most && !heap.empty()) {
    const Contender best = heap.top();
    heap.pop();
    float score = best.score;
    bool hidden = false;
    for (std::int64_t rival = survivors.count - 1; rival >= best.rivals_met && !hidden; --rival) {
      const float overlap =
          intersection_over_union(rectangle(best.box), rectangle(survivors.indices[rival]));
      if (rule.softness > 0) score *= std::exp(decay * overlap * overlap);
      hidden = overlap >= rule.overlap_threshold || !(score > rule.score_threshold);
    }
    if (hidden) continue;
    heap.push({best.box, score, survivors.count});
    if (score != best.score) continue;
    survivors.indices[survivors.count] = best.box;
    survivors.scores[survivors.count++] = score;
  }
  return survivors;
}

std::vector<Tensor> post_process_detections(const Tensor& encodings, const Tensor& scores,
                                            const Tensor& anchors, const DetectionRule& rule,
                                            const std::vector<OutputSpec>& outputs) {
  require(outputs.size() == 4, "there must be four outputs");
  check_detection_operands(encodings, scores, anchors, rule);
  const std::int64_t slots = std::int64_t{rule.most_detections} * rule.classes_per_detection;
  std::vector<Tensor> results = {Tensor(outputs[0], {1, slots, 4}), Tensor(outputs[1], {1, slots}),
                                 Tensor(outputs[2], {1, slots}), Tensor(outputs[3], {1})};
  const Detector detector(decode_boxes(encodings, anchors, rule), scores, rule);
  const auto put = [&](std::int64_t slot, const Detection& detection) {
    const Rectangle& box = detector.rectangle(detection.box);
    std::int64_t at = 4 * slot;
    for (const float edge : {box.top, box.left, box.bottom, box.right}) {
      results[0].set_real(at++, edge);
    }
    results[1].set_real(slot, static_cast<float>(detection.label));
    results[2].set_real(slot, detection.score);
  };
  const std::vector<Detection> found =
      rule.class_by_class ? detector.class_by_class() : detector.by_best_class();
  for (std::int64_t i = 0; i < std::ssize(found); ++i) {
    if (rule.class_by_class) {
      put(i, found[i]);
      continue;
    }
    std::int64_t slot = i * rule.classes_per_detection;
    for (const Detection& detection : detector.best_classes(found[i].box)) put(slot++, detection);
  }
  results[3].set_real(0, static_cast<float>(found.size()));
  return results;
}

}  // namespace npusim::reference
