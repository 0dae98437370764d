// From a detector's boxes and scores to its few best boxes.
#pragma once

#include <cstdint>
#include <vector>

#include "conformance/reference/tensor.h"

namespace npusim::reference {

struct Suppression {
  std::int64_t most_boxes = 0;
  float overlap_threshold = 0;  // of intersection over union
  float score_threshold = 0;
  float softness = 0;  // Soft-NMS's sigma; with 0, overlaps below the threshold cost nothing
};

// Each has `most_boxes` entries, of which the first `count` are used and the rest are 0.
struct Survivors {
  std::vector<std::int64_t> indices;
  std::vector<float> scores;
  std::int64_t count = 0;
};

// NON_MAX_SUPPRESSION_V4 and V5. `boxes` is [count, 4], with any two opposite corners as (y, x).
Survivors suppress_non_maxima(const Tensor& boxes, const Tensor& scores, const Suppression& rule);

// The options of TFLite_Detection_PostProcess.
struct DetectionRule {
  int classes = 0;  // without the background
  int most_detections = 0;
  int classes_per_detection = 1;
  int detections_per_class = 0;
  bool class_by_class = false;  // else each box competes with its best class alone
  float score_threshold = 0;
  float overlap_threshold = 0;
  float y_scale = 1;
  float x_scale = 1;
  float height_scale = 1;
  float width_scale = 1;
};

// An SSD's post-processing. `encodings` is [1, boxes, 4 or more], `scores` is [1, boxes, classes]
// with or without a background class first, and `anchors` is [boxes, 4]; any may be quantized.
// Gives float32 boxes, classes, scores and their count.
std::vector<Tensor> post_process_detections(const Tensor& encodings, const Tensor& scores,
                                            const Tensor& anchors, const DetectionRule& rule,
                                            const std::vector<OutputSpec>& outputs);

}  // namespace npusim::reference
