#include "conformance/check/check_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <pugixml.hpp>
#include <sstream>

#include "conformance/diff/printable.h"

namespace npusim::conformance {

std::string check_report_json(std::span<const CheckResult> results) {
  using Json = nlohmann::ordered_json;
  Json failures = Json::array();
  for (const CheckResult& result : results) {
    if (!result.passed) failures.push_back({{"id", result.id}, {"message", result.message}});
  }
  const Json report = {{"format_version", 1},
                       {"command", "check"},
                       {"passed", results.size() - failures.size()},
                       {"failed", failures.size()},
                       {"failures", failures}};
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string junit_xml(std::span<const CheckResult> results) {
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("testsuites");
  pugi::xml_node suite = root.append_child("testsuite");
  double seconds = 0;
  for (const CheckResult& result : results) {
    const std::string id = printable(result.id);
    pugi::xml_node test = suite.append_child("testcase");
    test.append_attribute("classname") = id.substr(0, id.rfind('/')).c_str();
    test.append_attribute("name") = id.c_str();
    test.append_attribute("time") = fmt::format("{:.4f}", result.seconds).c_str();
    seconds += result.seconds;
    if (result.passed) continue;
    const std::string message = printable(result.message);
    pugi::xml_node failure = test.append_child("failure");
    failure.append_attribute("message") = message.substr(0, message.find('\n')).c_str();
    failure.text() = message.c_str();
  }
  for (pugi::xml_node node : {root, suite}) {
    node.append_attribute("name") = "npusim check";
    node.append_attribute("tests") = results.size();
    node.append_attribute("failures") = std::ranges::count(results, false, &CheckResult::passed);
    node.append_attribute("errors") = 0;
    node.append_attribute("time") = fmt::format("{:.4f}", seconds).c_str();
  }
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace npusim::conformance
