#include "conformance/reference/logical/kernels.h"
#include "conformance/reference/reduce.h"

namespace npusim::reference::logical {
namespace {

Tensor row_of_bag(const Tensor& rows, Bag mode, const OutputSpec& output) {
  if (rows.size() == 0) return pad_with(Tensor(output, {0, rows.shape()[1]}), {1, 0, 0, 0}, 0);
  if (mode == Bag::Max) return requantize(reduce(Reduction::Max, rows, {0}, rows.like()), output);
  return reduce(mode == Bag::Sum ? Reduction::Sum : Reduction::Mean, rows, {0}, output);
}

}  // namespace

Tensor embedding_bag(const Tensor& table, const Indices& indices, const Indices& offsets, Bag mode,
                     const Tensor* weights, const OutputSpec& output) {
  const std::int64_t width = table.shape()[1];
  std::vector<Tensor> bags = {Tensor(output, {0, width})};
  for (std::size_t bag = 0; bag < offsets.size(); ++bag) {
    const std::int64_t begin = offsets[bag];
    const std::int64_t count =
        (bag + 1 < offsets.size() ? offsets[bag + 1] : std::ssize(indices)) - begin;
    Tensor rows(table.like(), {count, width});
    for (std::int64_t i = 0; i < rows.size(); ++i) {
      rows.copy_element(i, table, indices[begin + i / width] * width + i % width);
    }
    if (weights == nullptr) {
      bags.push_back(row_of_bag(rows, mode, output));
    } else {
      const Tensor factors = slice(*weights, {begin}, {count}, weights->like());
      bags.push_back(matmul(reshape(factors, {1, count}, factors.like()), rows, output));
    }
  }
  return concat(bags, 0, output);
}

Tensor interaction(const std::vector<Tensor>& features, const OutputSpec& output) {
  const Tensor& dense = features.at(0);
  const std::int64_t batch = dense.shape()[0];
  const std::int64_t width = dense.shape()[1];
  std::vector<Tensor> columns = {dense};
  for (std::size_t i = 1; i < features.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      const Tensor products = matmul(reshape(features[i], {batch, 1, width}, dense.like()),
                                     reshape(features[j], {batch, width, 1}, dense.like()), output);
      columns.push_back(reshape(products, {batch, 1}, output));
    }
  }
  return concat(columns, 1, output);
}

}  // namespace npusim::reference::logical
