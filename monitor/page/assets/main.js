// Polling, search and paging. The server searches and pages, so a refresh stays small however many rules there are.

const pageSize = 25;
const documentsShown = 10;
const refreshMs = 1000;
const timeoutMs = 5000;

let offset = 0;
let turn = 0; // only the latest request may draw
let timer;

async function fetchReport() {
  const url = new URL(location.href);
  url.username = url.password = "";
  const query = { format: "json", q: byId("search").value, sort: byId("sort").value, offset, limit: pageSize, documents: documentsShown };
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
  const response = await fetch(url, { signal: AbortSignal.timeout(timeoutMs) });
  if (!response.ok) throw new Error(`HTTP status ${response.status}`);
  return response.json();
}

async function refresh() {
  const mine = ++turn;
  const started = performance.now();
  clearTimeout(timer);
  const report = await fetchReport().catch((error) => error);
  if (mine !== turn) return;
  const took = performance.now() - started;
  timer = setTimeout(refresh, Math.max(refreshMs - took, took));
  document.body.classList.toggle("offline", report instanceof Error);
  if (report instanceof Error) return showOffline(report);
  if (offset > 0 && offset >= report.matched) return goTo(0);
  showSource(report);
  showRules(report);
  showRange(report);
}

function showRange({ matched, ruleCount, rules }) {
  const paged = matched > pageSize;
  const range = paged ? `${whole(offset + 1)}–${whole(offset + rules.length)} of ` : "";
  show(byId("range"), range + (matched === ruleCount ? plural(matched, "rule") : `${whole(matched)} found`));
  byId("pager").hidden = !paged;
  byId("previous").disabled = offset === 0;
  byId("next").disabled = offset + pageSize >= matched;
  byId("empty").hidden = matched > 0;
  show(byId("empty"), ruleCount ? "No rule matches the search." : "No rules are in force, so every call is admitted.");
}

function goTo(first) {
  offset = Math.max(0, first);
  refresh();
}

byId("search").addEventListener("input", () => {
  offset = 0;
  turn++;
  clearTimeout(timer);
  timer = setTimeout(refresh, 150);
});
byId("sort").addEventListener("change", () => goTo(0));
byId("previous").addEventListener("click", () => goTo(offset - pageSize));
byId("next").addEventListener("click", () => goTo(offset + pageSize));
refresh();
