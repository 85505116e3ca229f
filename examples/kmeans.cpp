// Clusters handwritten digits with k-means, on the best device there is.
#include <plait/plait.h>

#include <chrono>
#include <iomanip>
#include <iostream>
#include <string_view>

using namespace plait;

constexpr int kClusters = 10;
constexpr int kIterations = 30;
constexpr int kSide = 8;

/// From each point to each centre. The differences, one for every point, centre and pixel, are
/// never stored.
Tensor squared_distances(const Tensor& points, const Tensor& centres) {
  const Tensor d = points[{Slice(), newaxis}] - centres[newaxis];
  return sum(d * d, -1);
}

/// A row for each of `count` classes, with ones under the points that are in it.
Tensor membership(Tensor classes, int count) {
  return astype(arange(count)[{Slice(), newaxis}] == std::move(classes), float32);
}

/// k-means++: each new centre is a point drawn with odds in proportion to its squared distance from
/// the nearest so far.
Tensor first_centres(const Tensor& points) {
  random::Generator generator(1);
  Tensor centres = points[generator.integers({1}, 0, points.shape(0))];
  while (centres.shape(0) < kClusters) {
    const Tensor odds = min(squared_distances(points, centres), -1);
    const Tensor drawn = argmax(odds / -log(generator.uniform(odds.shape())), 0, keepdims);
    centres = concat({centres, points[drawn]});
  }
  return centres;
}

Tensor improve(const Tensor& points, const Tensor& centres) {
  const Tensor members = membership(argmin(squared_distances(points, centres), -1), kClusters);
  return matmul(members, points) / maximum(sum(members, -1, keepdims), 1);
}

void draw(const Tensor& centres) {
  constexpr std::string_view kShades = " .:-=+*#%@";
  const Tensor images = reshape(round(centres * (9.0 / 16)), {kClusters, kSide, kSide});
  const Tensor strip = pad(permute_dims(images, {1, 0, 2}), {{0, 0}, {0, 0}, {0, 1}});
  for (int row = 0; row < kSide; ++row) {
    for (const int shade : strip[row].to_vector<int>()) std::cout << kShades[shade];
    std::cout << '\n';
  }
}

int main(int argc, char** argv) try {
  const Tensor digits = load(argc > 1 ? argv[1] : "examples/data/digits.csv", float32);
  const Tensor points = digits[{Slice(), Slice(0, -1)}];
  const Tensor labels = digits[{Slice(), -1}];

  // A GPU compiles its kernels in the first two iterations, so those are left out of the timing.
  Tensor centres = improve(points, improve(points, first_centres(points)));
  synchronize(centres);
  reset_stats();
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kIterations; ++i) centres = improve(points, centres);
  synchronize(centres);
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  const std::int64_t kernels = stats().kernels_launched;

  // Purity is the share of points whose label is the commonest in their cluster.
  const Tensor members = membership(argmin(squared_distances(points, centres), -1), kClusters);
  const Tensor votes = matmul(members, membership(labels, 10).T());
  const Tensor purity = sum(max(votes, -1)) / points.shape(0);

  std::cout << std::fixed << std::setprecision(1) << "k-means on " << points.shape(0) << " digits\n"
            << "device:  " << points.device() << ", " << device_info(points.device()).name << '\n'
            << "purity:  " << 100 * purity.item() << "%\n"
            << "time:    " << time.count() << " ms for " << kIterations << " iterations\n"
            << "kernels: " << kernels / kIterations << " an iteration\n\n";
  draw(centres);
} catch (const Error& error) {
  std::cerr << "kmeans: " << error.what() << '\n';
  return 1;
}
