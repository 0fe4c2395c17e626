// Elements and wording. All text reaches the page through these text nodes, never as HTML.

const byId = (id) => document.getElementById(id);

function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

// show replaces only the children that differ, so that a selection or a scroll position survives a refresh.
function show(parent, ...children) {
  const wanted = children.filter(Boolean).map((child) => (child instanceof Node ? child : new Text(child)));
  wanted.forEach((child, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

const whole = new Intl.NumberFormat("en").format;
const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 }).format;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;

const exact = new Intl.NumberFormat("en", { maximumSignificantDigits: 13 }).format;
const plural = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

function rounded(n) {
  if (n >= 1e5) return compact(n);
  return n >= 0.95 || n === 0 ? whole(Math.round(n)) : threeDigits(n);
}

function duration(seconds) {
  return seconds < 119.5 ? `${Math.round(seconds)} s` : `${Math.round(seconds / 60)} min`;
}

// clock gives a time of day in the reader's zone, with the date unless it is today.
function clock(timestamp) {
  const time = new Date(timestamp);
  const today = time.toDateString() === new Date().toDateString();
  return time.toLocaleString("en-GB", { dateStyle: today ? undefined : "medium", timeStyle: "medium" });
}
