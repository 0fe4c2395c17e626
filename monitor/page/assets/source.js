// The header, the banners and the side panels.

const bannersShown = 3;

function showHealth(tone, text) {
  byId("health").className = `pill ${tone}`;
  show(byId("health"), text);
  document.title = tone === "good" ? "hotlimit" : `hotlimit: ${text}`;
}

function banner({ tone, title, effect, cause }) {
  return el("div", `banner ${tone}`, el("strong", "", title), ` ${effect}`, cause && el("pre", "", cause));
}

function showOffline(error) {
  showHealth("bad", "No answer");
  show(byId("banners"), banner({ tone: "bad", title: "The service does not answer.", effect: "What is shown is old. Still trying.", cause: error.message }));
}

function* troubles({ source, store }) {
  if (source?.stale) {
    const since = source.lastContact ? `It last answered at ${clock(source.lastContact)}.` : "It has not answered yet.";
    yield { tone: "bad", name: "Stale", title: "The source is stale.", effect: `${since} The last good rules hold, and edits do not arrive.`, cause: source.error };
  }
  if (source?.fallback) {
    yield { tone: "warn", name: "Fallback rules", title: "The fallback rules given in code are in force.", effect: "They hold until the source has a good document." };
  }
  if (source?.snapshotError) {
    yield { tone: "warn", name: "No snapshot", title: "The snapshot is unusable.", effect: "A restart while the source is down could not use it.", cause: source.snapshotError };
  }
  if (store?.fallback) {
    const limit = store.reached ? "its share of each cluster limit" : "each cluster rule's fallbackCount, or else its whole count";
    yield { tone: "warn", name: "Redis is away", title: "Redis is away.", effect: `This instance enforces ${limit}.`, cause: store.lastError };
  }
  for (const { name, version, refused, missing } of source?.documents ?? []) {
    const holds = version ? `Version ${version} stays in force.` : "None of its rules are in force.";
    if (refused) yield { tone: "bad", name: "Document refused", title: `Version ${refused.version} of ${name} was refused.`, effect: holds, cause: refused.error };
    else if (missing) yield { tone: "warn", name: "Document missing", title: `${name} is missing from the store.`, effect: `${holds} Write it again, or write [] to lift its rules.` };
  }
}

function showSource(report) {
  const found = [...troubles(report)];
  found.sort((a, b) => (b.tone === "bad") - (a.tone === "bad"));
  const [worst] = found;
  showHealth(worst?.tone ?? "good", worst?.name ?? "Up to date");
  show(byId("location"), report.source?.location ?? "rules given in code");
  show(byId("banners"), ...found.slice(0, bannersShown).map(banner),
    found.length > bannersShown && banner({ tone: "warn", title: "More needs attention.", effect: "The JSON has it all." }));
  showDocuments(report);
  showStore(report.store);
  show(byId("recent"), ...report.recent.map(eventEntry), !report.recent.length && el("div", "entry quiet", "None yet."));
}

function showDocuments({ source, fingerprint }) {
  const documents = source?.documents ?? [];
  const more = (source?.documentCount ?? 0) - documents.length;
  show(byId("documents"), ...documents.map(documentEntry),
    more > 0 && el("div", "entry quiet", `and ${whole(more)} more, listed in the JSON`),
    source && !documents.length && el("div", "entry", "The source has no document yet."),
    el("div", "entry quiet small", "Fingerprint of the rules ", el("span", "mono", fingerprint)));
}

function documentEntry({ name, version, rules, appliedAt, refused, missing, fromSnapshot }) {
  return el("div", "entry",
    el("span", "mono", name), refused && el("span", "pill bad", "edit refused"), missing && el("span", "pill warn", "missing"),
    fromSnapshot && el("span", "pill warn", "from the snapshot"),
    version ? el("div", "", el("strong", "", `version ${version}`), el("span", "quiet", ` · ${plural(rules, "rule")} · ${clock(appliedAt)}`)) : el("div", "quiet", "nothing in force"));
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
