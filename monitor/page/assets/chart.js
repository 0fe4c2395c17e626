// A rule's history, which the browser gathers from the counters, and its chart.

const shortestChartSec = 30;
const longestChartSec = 120;
const longestWindowSec = 3600;
const samplesInRate = 3;
const chartWidth = 600;
const chartHeight = 100;

class Trace {
  samples = []; // counters, as far back as the rule's interval needs
  points = []; // what the chart shows
  unit = "";

  get latest() {
    return this.points.at(-1);
  }

  // rates averages over a few samples, because one is never exactly a second long.
  rates(rule) {
    const { from } = this.points.at(-samplesInRate) ?? this.points[0];
    return callsBetween(from, this.latest.to, rule, this.latest.time - from.time);
  }

  add(time, rule) {
    const sample = { time, admitted: rule.admitted, refused: rule.refused, shadowRefused: rule.shadowRefused };
    const previous = this.samples.at(-1);
    const restarted = previous && Object.keys(sample).some((field) => sample[field] < previous[field]);
    if (restarted) [this.samples, this.points] = [[], []];
    // A search refreshes out of turn, and a rate over a moment is mostly noise.
    else if (previous && time - previous.time < 0.5) return;
    this.samples.push(sample);
    if (this.samples.length === 1) return;

    // A limit per minute is compared with the calls of a minute: per second, a burst would seem to break it.
    const windowSec = rule.intervalSec > 1 ? Math.min(rule.intervalSec, longestWindowSec) : 0;
    while (this.samples.length > 2 && time - this.samples[0].time > windowSec + 0.25) this.samples.shift();
    const perSecond = callsBetween(previous, sample, rule, time - previous.time);
    const point = { time, from: previous, to: sample, ...perSecond, limit: rule.limit };
    let unit = "second";
    if (rule.grade === "concurrency") {
      unit = "flight";
      point.admitted = rule.inFlight;
    } else if (windowSec) {
      unit = `${windowSec}`;
      point.spanSec = Math.min(windowSec, time - this.samples[0].time);
      Object.assign(point, callsBetween(this.samples[0], sample, rule, Math.max(1, (time - this.samples[0].time) / windowSec)));
    } else {
      point.limit /= rule.intervalSec;
    }
    this.points = unit === this.unit ? this.points.filter((p) => time - p.time <= longestChartSec + 2) : [];
    this.unit = unit;
    this.points.push(point);
  }
}

// callsBetween counts the calls that a shadow rule would have refused as refused.
function callsBetween(from, to, rule, divisor) {
  const refused = rule.shadow ? "shadowRefused" : "refused";
  return { admitted: (to.admitted - from.admitted) / divisor, refused: (to[refused] - from[refused]) / divisor };
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// chartOf stacks refused calls on admitted ones, so the top edge is the demand.
function chartOf(trace, rule) {
  const { points, latest } = trace;
  const frame = { viewBox: `0 0 ${chartWidth} ${chartHeight}`, preserveAspectRatio: "none", role: "img" };
  if (points.length < 2) {
    return [el("div", "caption", "Gathering data…"), svg("svg", { ...frame, "aria-label": "No data yet" })];
  }
  const spanSec = Math.min(longestChartSec, Math.max(shortestChartSec, latest.time - points[0].time));
  const demand = (p) => p.admitted + p.refused;
  const top = 1.08 * Math.max(...points.map((p) => Math.max(demand(p), p.limit))) || 1;
  const x = (p) => (chartWidth * (1 - (latest.time - p.time) / spanSec)).toFixed(1);
  const y = (value) => ((chartHeight - 1) * (1 - value / top)).toFixed(1);
  const line = (height, list = points) => list.map((p) => `${x(p)},${y(height(p))}`).join("L");
  const band = (high, low) => `M${line(high)}L${line(low, points.toReversed())}Z`;
  const admitted = (p) => p.admitted;
  const refusing = points.map((p, i) => `${i && (p.refused || points[i - 1].refused) ? "L" : "M"}${x(p)},${y(demand(p))}`);
  const shown = unitOf(trace, rule);
  const limit = `limit ${trace.unit === "second" && rule.intervalSec < 1 ? rounded(latest.limit) : exact(latest.limit)} ${rule.limitScope ?? ""}`.trim();
  return [
    el("div", "caption", el("span", "", shown), el("span", "limit-key", limit)),
    svg("svg", { ...frame, "aria-label": `${shown}: ${rounded(latest.admitted)} admitted, ${rounded(latest.refused)} refused, ${limit}` },
      svg("path", { class: "area refused", d: band(demand, admitted) }),
      svg("path", { class: "area admitted", d: band(admitted, () => 0) }),
      svg("path", { class: "edge refused", d: refusing.join("") }),
      svg("path", { class: "edge admitted", d: `M${line(admitted)}` }),
      svg("path", { class: "limit", d: `M${line((p) => p.limit)}` })),
    el("div", "caption", el("span", "", `${duration(spanSec)} ago`), el("span", "", "now")),
  ];
}

function unitOf(trace, rule) {
  // A total above a limit per key breaks no rule.
  const calls = rule.limitScope?.startsWith("per ") ? "total calls" : "calls";
  if (rule.grade === "concurrency") return `${calls} in flight, refusals per second`;
  return trace.latest.spanSec ? `${calls} in the last ${duration(trace.latest.spanSec)}` : `${calls} per second`;
}
