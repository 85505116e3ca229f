// The ground energy of an open spin-1/2 Heisenberg chain, by two-site DMRG: `dmrg [sites [bond]]`.
// It runs on the CPU, or on a CUDA device that PLAIT_DEVICE names.
#include <plait/plait.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iomanip>
#include <iostream>
#include <string>

using namespace plait;

constexpr int kMaxSweeps = 10;
constexpr int kLanczosSteps = 8;
constexpr int kMaxExactSites = 12;
constexpr double kTolerance = 1e-8;

/// The Hamiltonian's tensor for one site, with axes (left, right, out, in). A term starts from the
/// last row, and ends in the first column.
Tensor site_operator() {
  const Tensor z = asarray({{0.5, 0.0}, {0.0, -0.5}});
  const Tensor raise = asarray({{0.0, 1.0}, {0.0, 0.0}});
  Tensor w = zeros({5, 5, 2, 2});
  w.at(Slice(0, 4), 0) = stack({eye(2), raise, raise.T(), z});
  w.at(4, Slice(1, 5)) = stack({raise.T() / 2, raise / 2, z, eye(2)});
  return w;
}

struct State {
  double energy;
  Tensor vector;
};

/// The lowest state among the first few products of a Hamiltonian with a guess.
template <class Hamiltonian>
State lanczos(const Hamiltonian& apply, const Tensor& guess) {
  Tensor basis = reshape(guess / linalg::vector_norm(guess), {1, -1});
  Tensors images;
  while (true) {
    Tensor next = reshape(apply(reshape(basis[-1], guess.shape())), {-1});
    images.push_back(next);
    // Once is not enough to keep the basis orthogonal.
    for (int pass = 0; pass < 2; ++pass) next -= matmul(matmul(basis, next), basis);
    const double length = linalg::vector_norm(next).item();
    if (images.size() == kLanczosSteps || length < kTolerance) break;
    basis = concat({basis, (next / length)[newaxis]});
  }
  const auto [energies, vectors] = linalg::eigh(matmul(basis, stack(images).T()));
  return {energies[0].item(), reshape(matmul(vectors.T()[0], basis), guess.shape())};
}

/// A matrix product state, whose tensors have axes (left, spin, right).
class Chain {
 public:
  /// It starts with the spins up and down in turn.
  Chain(int length, int bond) : bond_(bond), left_(length), right_(length) {
    for (int i = 0; i < length; ++i) sites_.push_back(reshape(eye(2)[i % 2], {1, 2, 1}));
    left_.front() = reshape(eye(5)[4], {1, 5, 1});
    right_.back() = reshape(eye(5)[0], {1, 5, 1});
    for (int i = length - 1; i > 0; --i) absorb_right(i);
  }

  /// Improves each pair of sites, from left to right and back. Returns the energy.
  double sweep() {
    const int pairs = static_cast<int>(sites_.size()) - 1;
    for (int i = 0; i < pairs; ++i) improve(i, true);
    for (int i = pairs - 1; i >= 0; --i) improve(i, false);
    return energy_;
  }

 private:
  void improve(int i, bool moves_right) {
    const auto apply = [&](const Tensor& pair) {
      return einsum("awb,wxps,xyqt,cyd,bstd->apqc", left_[i], w_, w_, right_[i + 1], pair);
    };
    const auto [energy, pair] = lanczos(apply, einsum("asb,btc->astc", sites_[i], sites_[i + 1]));
    energy_ = energy;

    const auto [u, s, vh] =
        linalg::svd(reshape(pair, {2 * pair.shape(0), -1}), linalg::Basis::reduced);
    const std::int64_t bond = std::min(bond_, s.size());
    const Slice kept(0, bond);
    sites_[i] = reshape(u[{Slice(), kept}], {-1, 2, bond});
    sites_[i + 1] = reshape(vh[kept], {bond, 2, -1});
    if (moves_right) {
      sites_[i + 1] *= s[{kept, newaxis, newaxis}];
      absorb_left(i);
    } else {
      sites_[i] *= s[kept];
      absorb_right(i + 1);
    }
  }

  void absorb_left(int i) {
    left_[i + 1] = einsum("awb,apc,wxps,bsd->cxd", left_[i], sites_[i], w_, sites_[i]);
  }
  void absorb_right(int i) {
    right_[i - 1] = einsum("cxd,apc,wxps,bsd->awb", right_[i], sites_[i], w_, sites_[i]);
  }

  Tensor w_ = site_operator();
  std::int64_t bond_;
  Tensors sites_;
  // The Hamiltonian of all that lies to either side of each site.
  Tensors left_;
  Tensors right_;
  double energy_ = 0;
};

/// From the whole matrix, in which each bond is half of an exchange of two spins, less a quarter.
double exact_energy(int length) {
  const Tensor bond = eye(4)[asarray({0, 2, 1, 3})] / 2 - eye(4) / 4;
  Tensor hamiltonian = zeros({1 << length, 1 << length});
  for (int i = 0; i + 1 < length; ++i)
    hamiltonian += kron(kron(eye(1 << i), bond), eye(1 << (length - i - 2)));
  return linalg::eigvalsh(hamiltonian)[0].item();
}

int main(int argc, char** argv) try {
  const int length = argc > 1 ? std::stoi(argv[1]) : 100;
  const int bond = argc > 2 ? std::stoi(argv[2]) : 64;
  if (length < 2 || bond < 1) throw ValueError("it takes at least two sites, and a bond of one");
  if (std::getenv("PLAIT_DEVICE") == nullptr) set_default_device("cpu");
  set_default_float(float64);
  std::cout << std::fixed << std::setprecision(10);

  Chain chain(length, bond);
  double energy = 0;
  for (int sweep = 1; sweep <= kMaxSweeps; ++sweep) {
    const double before = std::exchange(energy, chain.sweep());
    std::cout << "sweep " << sweep << ": " << energy << '\n' << std::flush;
    if (std::abs(energy - before) < kTolerance) break;
  }
  if (length > kMaxExactSites) return 0;
  const double exact = exact_energy(length);
  std::cout << "exact:   " << exact << '\n';
  return std::abs(energy - exact) < kTolerance ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "dmrg: " << error.what() << '\n';
  return 1;
}
