#include "fem/ranks/seam.hpp"

namespace voxfit::fem {

Seam::Seam(kernels::Device& device, const Halo& halo)
    : device_(&device), comm_(halo.comm()), nodes_(device, halo.nodes()) {
  std::vector<Id> sent;
  std::vector<Id> own(nodes_.size());
  for (const auto& [rank, places] : halo.neighbours()) {
    neighbours_.push_back({rank, sent.size(), places.size()});
    for (const Id place : places) {
      own[place] = static_cast<Id>(sent.size());
      sent.push_back(halo.nodes()[place]);
    }
  }
  std::vector<Id> start{0};
  for (Index place = 0; place < own.size(); ++place)
    start.push_back(start.back() + halo.copies(place));

  std::vector<Id> sources(start.back());
  std::vector<Id> next = start;
  Id received = static_cast<Id>(sent.size());
  const auto list_neighbours = [&](bool earlier) {
    for (const auto& [rank, places] : halo.neighbours()) {
      if ((rank < comm_.rank()) != earlier) continue;
      for (const Id place : places) sources[next[place]++] = received++;
    }
  };
  list_neighbours(true);
  for (Index place = 0; place < own.size(); ++place) sources[next[place]++] = own[place];
  list_neighbours(false);
  sent_ = {device, sent};
  start_ = {device, start};
  sources_ = {device, sources};
}

template <class T>
void Seam::trade_values(std::span<kernels::Node<T>> values) const {
  std::vector<Parcel> parcels;
  parcels.reserve(neighbours_.size());
  for (const auto& [rank, first, count] : neighbours_) {
    parcels.push_back({rank, std::as_bytes(values.subspan(first, count)),
                       std::as_writable_bytes(values.subspan(sent_.size() + first, count))});
  }
  trade(parcels);
}

template <class T>
void Seam::share_out(kernels::NodeBuffer<T>& field, bool squares) const {
  const Index count = sent_.size();
  if (count == 0) return;
  auto& values = std::get<kernels::NodeBuffer<T>>(values_);
  if (values.size() == 0) values = {*device_, 2 * count};
  for_each(*device_, count, kernels::CopyNodes<T>{sent_.data(), field.data(), values.data()});
  if (device_->is_gpu()) {
    std::vector<kernels::Node<T>> on_host = values.download(0, count);
    on_host.resize(2 * count);
    trade_values<T>(on_host);
    values.upload(std::span(on_host).subspan(count), count);
  } else {
    trade_values<T>({values.data(), values.size()});
  }
  for_each(*device_, nodes_.size(),
           kernels::AverageCopies<T>{nodes_.data(), start_.data(), sources_.data(), values.data(),
                                     field.data(), squares});
}

void Seam::average(kernels::NodeBuffer<float>& field) const { share_out(field, false); }
void Seam::average(kernels::NodeBuffer<double>& field) const { share_out(field, false); }
void Seam::average_squares(kernels::NodeBuffer<float>& field) const { share_out(field, true); }

}  // namespace voxfit::fem
