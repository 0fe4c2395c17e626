// The cards of the rules on the current page.

const tracesKept = 500;
const traces = new Map(); // by rule, least recently shown first
let cards = new Map();

const identity = (rule) => JSON.stringify([rule.resource, rule.id, rule.rule]);

function traceOf(rule) {
  const key = identity(rule);
  const trace = traces.get(key) ?? new Trace();
  traces.delete(key);
  traces.set(key, trace);
  if (traces.size > tracesKept) traces.delete(traces.keys().next().value);
  return trace;
}

function newCard() {
  const about = el("div", "about");
  const chart = el("div", "chart");
  return { about, chart, node: el("article", "card rule", about, chart) };
}

function showRules(report) {
  const next = new Map();
  for (const rule of report.rules) {
    const card = cards.get(identity(rule)) ?? newCard();
    const trace = traceOf(rule);
    trace.add(Date.parse(report.time) / 1000, rule);
    show(card.about, titleOf(rule), el("p", "words", rule.words), figuresOf(rule, trace));
    card.chart.replaceChildren(...chartOf(trace, rule));
    next.set(identity(rule), card);
  }
  const list = byId("rules");
  const nodes = Array.from(next.values(), (card) => card.node);
  if (nodes.length !== list.children.length || nodes.some((node, i) => node !== list.children[i])) list.replaceChildren(...nodes);
  cards = next;
}

function titleOf(rule) {
  return el("div", "title",
    el("h3", "", rule.resource),
    rule.id && el("span", "pill", rule.id),
    rule.shadow && el("span", "pill warn", "shadow"),
    rule.localOnly && el("span", "pill warn", "enforced per instance: no Redis is configured"));
}

function figuresOf(rule, trace) {
  const figure = (name, value, tone, note) => el("div", tone, el("dt", "", name), el("dd", "", value, note && el("span", "", note)));
  const rate = (name, field, total) => {
    const now = trace.latest ? `${rounded(trace.rates(rule)[field])}/s` : "–";
    return figure(name, now, total ? field : "", ` ${rounded(total)} in all`);
  };
  return el("dl", "figures",
    rate("Admitted", "admitted", rule.admitted),
    rule.shadow ? rate("Would be refused", "refused", rule.shadowRefused) : rate("Refused", "refused", rule.refused),
    rule.grade === "concurrency" && figure("In flight", rounded(rule.inFlight)),
    rule.waiters && figure("Waiting", rounded(rule.waiters)),
    rule.keys && figure("Keys", rounded(rule.keys)),
    rule.overflowed && figure("Key table full", rounded(rule.overflowed), "warn", " calls"));
}
