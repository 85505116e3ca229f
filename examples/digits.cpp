// Trains a small convolutional network to read handwritten digits, on the best device there is.
#include <plait/plait.h>
#include <unistd.h>

#include <iomanip>
#include <iostream>
#include <string>

using namespace plait;

constexpr int kEpochs = 12;
constexpr int kBatch = 48;
constexpr int kTrainingRows = 30 * kBatch;  // The others are held out.

struct Network : nn::Module {
  void list(nn::Members& members) override {
    members("features", features);
    members("classify", classify);
  }

  Tensor operator()(Tensor images) const { return classify(features(std::move(images))); }

  nn::Sequential features{nn::Conv2d(1, 16, 3, {.padding = 1}),
                          nn::BatchNorm(16),
                          relu,
                          nn::Conv2d(16, 32, 3, {.padding = 1}),
                          nn::BatchNorm(32),
                          relu,
                          nn::MaxPool2d(2),
                          nn::flatten,
                          nn::Dropout(0.2)};
  nn::Linear classify{512, 10};  // 32 channels of 4 by 4.
};

/// On a terminal the bar grows in place.
void show_progress(int epoch, double loss) {
  constexpr int kWidth = 36;
  const int done = kWidth * epoch / kEpochs;
  std::cout << '[' << std::string(done, '#') << std::string(kWidth - done, '.') << "] epoch "
            << std::setw(2) << epoch << " of " << kEpochs << ", loss " << std::setprecision(4)
            << loss << (epoch < kEpochs && isatty(STDOUT_FILENO) != 0 ? '\r' : '\n') << std::flush;
}

void train(Network& network, const Tensor& images, const Tensor& labels) {
  nn::AdamW optimizer(network.parameters(),
                      {.lr = nn::cosine_schedule(0.01, kEpochs * kTrainingRows / kBatch)});
  for (int epoch = 1; epoch <= kEpochs; ++epoch) {
    const Tensor order = random::default_generator().permutation(kTrainingRows);
    Tensor total = zeros({});
    for (const Tensor& rows : split(order, kTrainingRows / kBatch)) {
      const Tensor loss = nn::cross_entropy(network(images[rows]), labels[rows]);
      optimizer.zero_grad();
      loss.backward();
      optimizer.step();
      eval(total += detach(loss));
    }
    show_progress(epoch, total.item() * kBatch / kTrainingRows);
  }
}

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: digits DIGITS.csv\n";
    return 2;
  }
  random::seed(1);
  const Tensor table = load(argv[1], int32);
  const Tensor shuffled = table[random::default_generator().permutation(table.shape(0))];
  const Tensors images =
      split(reshape(shuffled[{Slice(), Slice(0, 64)}] / 16, {-1, 1, 8, 8}), {kTrainingRows});
  const Tensors labels = split(shuffled[{Slice(), 64}], {kTrainingRows});
  std::cout << std::fixed << "training on " << default_device() << '\n';

  Network network;
  train(network, images[0], labels[0]);

  network.eval();
  const NoGrad testing;
  const Tensor accuracy = mean(argmax(network(images[1]), -1) == labels[1]);
  std::cout << "accuracy on " << labels[1].size() << " held-out digits: " << std::setprecision(1)
            << 100 * accuracy.item() << "%\n";
} catch (const std::exception& error) {
  std::cerr << "digits: " << error.what() << '\n';
  return 1;
}
