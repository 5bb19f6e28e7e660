// Everything on the page is built here, from nodes and strings. No string is ever parsed as markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter((child) => child !== null));
  return node;
}

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const span = (kind, ...children) => html("span", { class: kind }, ...children);
export const badge = (state) => span(`badge ${state}`, state);
export const note = (...children) => html("p", { class: "dim" }, ...children);
export const byName = (a, b) => a.name.localeCompare(b.name, "en", { numeric: true });
export const stageColour = (index) => `stage-${index % 6}`;

// Leaves an unchanged part alone, so that selections, tooltips and focus outlast a refresh.
export function show(id, ...children) {
  const place = document.getElementById(id);
  const fresh = fill(place.cloneNode(), {}, children);
  if (!fresh.isEqualNode(place)) place.replaceChildren(...fresh.childNodes);
}

export function table(headings, rows) {
  const row = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  return html("table", {}, html("thead", {}, row("th", headings)), html("tbody", {}, rows.map((r) => row("td", r))));
}

export function meter(kind, whole, ...parts) {
  const bars = parts.map((part) => {
    const bar = html("i", {});
    bar.style.width = `${whole ? Math.min(100, Math.round((100 * part) / whole)) : 0}%`;
    return bar;
  });
  return span(`meter ${kind}`, bars);
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
export const count = (number) => (number < 10000 ? number.toLocaleString("en") : compact.format(number));

export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  const scaled = bytes / 1024 ** power;
  return `${scaled.toFixed(power && scaled < 10 ? 1 : 0)} ${["B", "KB", "MB", "GB", "TB"][power]}`;
}

export function duration(seconds) {
  if (seconds < 1) return `${Math.max(0, Math.round(seconds * 1000))} ms`;
  if (seconds < 60) return `${+seconds.toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}
