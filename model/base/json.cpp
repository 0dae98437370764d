#include "model/base/json.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <set>
#include <vector>

namespace npusim {
namespace {

// Values are copied and printed by recursion, so their depth must be bounded.
constexpr int kMaxJsonDepth = 64;

// A first pass over the text. The library's own hook for this takes quadratic time on long lists.
class JsonChecker final : public nlohmann::json_sax<Json> {
 public:
  bool start_object(std::size_t /*size*/) override { return open(); }
  bool start_array(std::size_t /*size*/) override { return open(); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(std::string& name) override {
    if (keys_.back().insert(name).second) return true;
    throw Error(fmt::format("the key {:.200} occurs twice", json_text(name)));
  }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::string_view message = error.what();
    throw Error(fmt::format("not valid JSON: {:.200}", message.substr(message.find("] ") + 2)));
  }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const std::string& /*text*/) override { return true; }
  bool string(std::string& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }

 private:
  bool open() {
    keys_.emplace_back();
    if (keys_.size() <= kMaxJsonDepth) return true;
    throw Error(fmt::format("the JSON is nested more than {} deep", kMaxJsonDepth));
  }
  bool close() {
    keys_.pop_back();
    return true;
  }

  std::vector<std::set<std::string>> keys_;  // of each open object or array
};

}  // namespace

Json parse_json(std::string_view text) {
  JsonChecker checker;
  Json::sax_parse(text, &checker);
  return Json::parse(text);
}

std::string json_text(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace npusim
