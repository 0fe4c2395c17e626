// The header, the banners and the side panels.

const documentBannersShown = 2;
const causeLinesShown = 3;
const unfolded = new Set(); // the titles of the banners that the reader has opened

function showHealth(tone, text) {
  byId("health").className = `pill ${tone}`;
  show(byId("health"), text);
  document.title = tone === "good" ? "hotlimit" : `hotlimit: ${text}`;
}

function banner({ tone, title, effect, cause }) {
  const lines = cause?.split("\n").map((line) => el("pre", "", line)) ?? [];
  const rest = lines.length > causeLinesShown + 1 && folded(title, lines.splice(causeLinesShown));
  return el("div", `banner ${tone}`, el("strong", "", title), ` ${effect}`, ...lines, rest);
}

function folded(title, lines) {
  const node = el("details", "", el("summary", "", plural(lines.length, "more line")), ...lines);
  node.open = unfolded.has(title);
  node.addEventListener("toggle", () => (node.open ? unfolded.add(title) : unfolded.delete(title)));
  return node;
}

function showOffline(error) {
  showHealth("bad", "No answer");
  show(byId("banners"), banner({ tone: "bad", title: "The service does not answer.", effect: "What is shown is old. Still trying.", cause: error.message }));
}

function* troubles({ source, store }) {
  if (source?.stale) {
    const since = source.lastContact ? `It last answered at ${clock(source.lastContact)}.` : "It has not answered since this instance started.";
    const rules = source.fallback ? "fallback" : source.lastContact ? "last good" : "snapshot's";
    yield { tone: "bad", name: "Stale", title: "The source is stale.", effect: `${since} The ${rules} rules hold, and edits do not arrive.`, cause: source.error };
  }
  const documents = [...documentTroubles(source?.documents ?? [])].sort(worstFirst);
  yield* documents.slice(0, documentBannersShown);
  if (documents.length > documentBannersShown) {
    yield { tone: documents[documentBannersShown].tone, title: "More documents need attention.", effect: "They come first under Version in force, and the JSON has the causes." };
  }
  if (source?.fallback) {
    yield { tone: "warn", name: "Fallback rules", title: "The fallback rules given in code are in force.", effect: "They hold until the source's own rules can be used." };
  }
  if (store?.fallback) {
    const limit = store.reached ? "its share of each cluster limit" : "each cluster limit in full, as if it were alone";
    const effect = `Since ${clock(store.since)}, this instance enforces ${limit}, unless the rule has its own fallback.`;
    yield { tone: "warn", name: "Redis is away", title: "Redis is away.", effect, cause: store.lastError };
  }
  if (source?.snapshotError) {
    yield { tone: "warn", name: "No snapshot", title: "The snapshot is unusable.", effect: "A restart while the source is down would not get the latest rules.", cause: source.snapshotError };
  }
}

function* documentTroubles(documents) {
  for (const { name, version, refused, missing } of documents) {
    const holds = version ? `Version ${version} stays in force.` : "None of its rules are in force.";
    if (refused) yield { tone: "bad", name: "Document refused", title: `Version ${refused.version} of ${name} was refused.`, effect: holds, cause: refused.error };
    else if (missing) yield { tone: "warn", name: "Document missing", title: `${name} is missing from the store.`, effect: `${holds} Write it again, or write an empty array to lift its rules.` };
  }
}

const worstFirst = (a, b) => (b.tone === "bad") - (a.tone === "bad");

function showSource(report) {
  const found = [...troubles(report)].sort(worstFirst);
  const [worst] = found;
  showHealth(worst?.tone ?? "good", worst?.name ?? "Up to date");
  show(byId("location"), report.source?.location ?? "rules given in code");
  show(byId("banners"), ...found.map(banner));
  showDocuments(report);
  showStore(report.store);
  show(byId("recent"), ...report.recent.map(eventEntry), !report.recent.length && el("div", "entry quiet", "None yet."));
}

function showDocuments({ source, fingerprint, ruleCount }) {
  const documents = source?.documents ?? [];
  const more = (source?.documentCount ?? 0) - documents.length;
  show(byId("documents"),
    source?.fallback && el("div", "entry", el("strong", "", "The fallback rules"), el("span", "quiet", ` · ${plural(ruleCount, "rule")}`)),
    ...documents.map(documentEntry),
    more > 0 && el("div", "entry quiet", `and ${whole(more)} more, listed in the JSON`),
    source?.lastContact && !documents.length && el("div", "entry", "The source has no document yet."),
    el("div", "entry quiet small", "Fingerprint of the rules ", el("span", "mono", fingerprint)));
}

function documentEntry({ name, version, rules, appliedAt, refused, missing, fromSnapshot }) {
  return el("div", "entry",
    el("span", "mono", name), refused && el("span", "pill bad", version ? "edit refused" : "refused"), missing && el("span", "pill warn", "missing"),
    fromSnapshot && el("span", "pill warn", "from the snapshot"),
    version ? el("div", "", el("strong", "", `version ${version}`), el("span", "quiet", ` · ${plural(rules, "rule")} · ${clock(appliedAt)}`)) : el("div", "quiet", "no good version yet"));
}

function showStore(store) {
  byId("store-card").hidden = !store;
  if (!store) return;
  show(byId("store"), el("div", "entry",
    el("span", "mono", store.location), store.fallback && el("span", "pill warn", "away"),
    el("div", "quiet", store.reached ? plural(store.instances, "instance") : "not reached yet", store.fallbackCalls && ` · ${plural(store.fallbackCalls, "call")} judged locally`)));
}

const eventTones = { refused: "bad", missing: "warn", deleted: "warn" };

function eventEntry({ time, kind, document, version, lines = [], more }) {
  const heading = [clock(time), document, version && `version ${version}`].filter(Boolean).join(" · ");
  return el("div", "entry",
    el("div", "quiet small", heading, kind !== "applied" && el("span", `pill ${eventTones[kind] ?? ""}`, kind)),
    ...lines.map((line) => el("p", "", line)),
    more && el("p", "quiet", `and ${whole(more)} more`));
}
