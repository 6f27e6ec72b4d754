#include "formats/text/explanation.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyze/words.h"
#include "formats/json/json_writer.h"
#include "formats/text/page.h"

namespace hotstack {
namespace {

using rules::Account;
using rules::Explanation;
using rules::StatedCondition;
using rules::StatedRule;
using rules::Statement;

std::string statement_list(const std::vector<Statement>& statements) {
  std::vector<std::string> words;
  words.reserve(statements.size());
  for (const Statement& statement : statements) words.push_back(statement.words());
  return list_words(words, 5);
}

std::string rule_words(const StatedRule& rule) {
  std::string text;
  for (const StatedCondition& condition : rule.conditions) {
    if (!text.empty()) text += " and ";
    text += condition.statement.words();
  }
  return text;
}

class ExplanationPage {
 public:
  ExplanationPage(const Explanation& explanation, const Screen& screen, std::ostream& out)
      : explanation_(explanation), page_(screen, out) {}

  void write() {
    heading();
    bool any_rule = false;
    for (const Account& account : explanation_.accounts) {
      page_.gap();
      for (const StatedRule& rule : account.rules) write_rule(account, rule);
      if (account.verdict == Account::Verdict::too_few) {
        write_too_few(account);
      } else {
        write_check(account);
      }
      any_rule = any_rule || !account.rules.empty();
    }
    page_.gap();
    if (explanation_.accounts.empty()) {
      page_.paragraph({{"Nothing to explain: no process failed or has a finding. Name the bad ones "
                        "with --bad FILE..."}},
                      0);
    } else if (!any_rule && explanation_.rows.good == 0) {
      page_.paragraph(
          {{"No process is good. Add the profiles of a run that went well, with --good FILE..."}},
          0);
    } else if (any_rule) {
      page_.paragraph({{"A rule is a correlation, not a cause. Test it by changing what it names.",
                        Ink::faint}},
                      0);
    }
  }

 private:
  void heading() {
    const rules::Tally rows = explanation_.rows;
    page_.paragraph({{counted(rows.all(), "process"), Ink::strong},
                     {fmt::format(": {} bad, {} good. They differ in {}.", rows.bad, rows.good,
                                  counted(explanation_.attributes.size(), "attribute"))}},
                    2);
    const auto remark = [&](size_t count, std::string_view what) {
      if (count > 0) page_.paragraph({{fmt::format("{}: {}.", what, count), Ink::faint}}, 2);
    };
    remark(explanation_.repeats, "Repeats of a process, counted once");
    remark(explanation_.bystanders, "Launchers, helpers and children of unknown outcome, left out");
    remark(explanation_.without_setup,
           "Processes with few attributes, such as those that ended at once");
  }

  void note(const std::string& text) { page_.paragraph({{"  " + text}}, 4); }

  void write_rule(const Account& account, const StatedRule& rule) {
    page_.paragraph({{account.label, Ink::alarm},
                     {" ⇐ "},
                     {rule_words(rule), Ink::strong},
                     {fmt::format(" ({} of {}; {} of {} others)", rule.covered.bad,
                                  account.rows.bad, rule.covered.good, account.rows.good)}},
                    4);
    for (const StatedCondition& condition : rule.conditions) {
      if (condition.alike.empty()) continue;
      note(fmt::format("In place of {}, just as good: {}.", condition.statement.words(),
                       statement_list(condition.alike)));
    }
    const bool names_host = std::ranges::any_of(
        rule.conditions, [](const auto& one) { return one.statement.attribute == "host"; });
    if (std::ranges::count(explanation_.attributes, "host") > 0 && !rule.hosts.empty() &&
        !names_host) {
      note(
          fmt::format("On {}: {}.", counted(rule.hosts.size(), "host"), list_words(rule.hosts, 4)));
    }
  }

  void write_check(const Account& account) {
    if (account.rules.empty()) {
      page_.paragraph({{account.label, Ink::alarm},
                       {": no rule", Ink::strong},
                       {fmt::format(" tells these {} from the {} others better than chance could.",
                                    account.rows.bad, account.rows.good)}},
                      4);
    } else if (account.unexplained > 0) {
      note(fmt::format("{} of the {} fit{} no rule.", account.unexplained, account.rows.bad,
                       account.unexplained == 1 ? "s" : ""));
    }
    const auto percent = [&](uint32_t errors) { return 100.0 * errors / account.rows.all(); };
    note(fmt::format("Held-out error {:.1f}% ({} of {}); always guessing the majority: {:.1f}%.",
                     percent(account.held_out_errors), account.held_out_errors, account.rows.all(),
                     percent(account.majority_errors())));
    if (!account.rules.empty() && account.held_out_errors >= account.majority_errors()) {
      note("So the risk is higher where a rule holds, but that does not foretell which will fail.");
    }
  }

  void write_too_few(const Account& account) {
    page_.paragraph(
        {{account.label, Ink::alarm},
         {": no rule", Ink::strong},
         {fmt::format(" can be checked on {} against {}; it takes 3 on each side.",
                      counted(account.rows.bad, "process"), counted(account.rows.good, "other"))}},
        4);
    if (!account.distinctions.empty()) {
      note(fmt::format("True of these alone, perhaps by chance: {}.",
                       statement_list(account.distinctions)));
    }
  }

  const Explanation& explanation_;
  TextPage page_;
};

void write_statement_members(JsonWriter& json, const Statement& statement) {
  constexpr std::string_view kTests[] = {"=", "!=", "<=", ">="};
  json.key("attribute").string(statement.attribute);
  json.key("test").string(kTests[static_cast<size_t>(statement.test)]);
  if (statement.number) {
    json.key("value").natural(*statement.number);
  } else {
    json.key("value").string(statement.value);
  }
}

void write_statements(JsonWriter& json, const std::vector<Statement>& statements) {
  json.array(statements, [&](const Statement& statement) {
    json.object([&] { write_statement_members(json, statement); });
  });
}

void write_rule_members(JsonWriter& json, const StatedRule& rule) {
  json.key("text").string(rule_words(rule));
  json.key("conditions").array(rule.conditions, [&](const StatedCondition& condition) {
    json.object([&] {
      write_statement_members(json, condition.statement);
      write_statements(json.key("alike"), condition.alike);
    });
  });
  json.key("bad").natural(rule.covered.bad);
  json.key("others").natural(rule.covered.good);
  json.key("hosts").array(rule.hosts, [&](const std::string& host) { json.string(host); });
}

void write_account_members(JsonWriter& json, const Account& account) {
  constexpr std::string_view kVerdicts[] = {"rules", "no-rule", "too-few"};
  json.key("label").string(account.label);
  json.key("verdict").string(kVerdicts[static_cast<size_t>(account.verdict)]);
  json.key("bad").natural(account.rows.bad);
  json.key("others").natural(account.rows.good);
  json.key("unexplained").natural(account.unexplained);
  json.key("rules").array(account.rules, [&](const StatedRule& rule) {
    json.object([&] { write_rule_members(json, rule); });
  });
  if (account.verdict == Account::Verdict::too_few) {
    write_statements(json.key("distinctions"), account.distinctions);
    return;
  }
  const double rows = account.rows.all();
  json.key("held_out_error").real(account.held_out_errors / rows);
  json.key("majority_error").real(account.majority_errors() / rows);
  json.key("p_value").real(account.chance);
}

}  // namespace

void write_explanation_text(const Explanation& explanation, const Screen& screen,
                            std::ostream& out) {
  ExplanationPage(explanation, screen, out).write();
}

void write_explanation_json(const Explanation& explanation, std::ostream& out) {
  JsonWriter json(out, JsonWriter::Strings::bytes);
  json.object([&] {
    json.key("format").string("hotstack-explanation");
    json.key("version").natural(1);
    json.key("bad").natural(explanation.rows.bad);
    json.key("good").natural(explanation.rows.good);
    json.key("repeats").natural(explanation.repeats);
    json.key("left_out").natural(explanation.bystanders);
    json.key("without_setup").natural(explanation.without_setup);
    json.key("attributes").array(explanation.attributes, [&](auto& name) { json.string(name); });
    json.key("labels").array(explanation.accounts, [&](const Account& account) {
      json.new_line();
      json.object([&] { write_account_members(json, account); });
    });
  });
  out << '\n';
}

}  // namespace hotstack
