// Runs in the browser. The server sends finished pages; this draws their charts and keeps live ones up to date.
import { drawCharts } from "./charts.js";

const REFRESH_MS = 1000;

/** Each part as the server last sent it, by id. */
const sent = new Map();

function adopt(part) {
  sent.set(part.id, part.innerHTML);
  for (const time of part.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    const isToday = date.toDateString() === new Date().toDateString();
    time.textContent = date.toLocaleString([], { dateStyle: isToday ? undefined : "medium", timeStyle: "medium" });
  }
  drawCharts(part);
}

/** Says whether it is done. A part is left alone while the reader selects its text or drags over its chart. */
function replace(part) {
  const old = document.getElementById(part.id);
  if (!old || sent.get(part.id) === part.innerHTML) return true;
  const selection = getSelection();
  if (old.matches(":active") || (!selection.isCollapsed && selection.containsNode(old, true))) return false;
  const scrolls = Array.from(old.querySelectorAll(".scroll"), (box) => [box.scrollLeft, box.scrollTop]);
  const focused = Array.from(old.querySelectorAll("a")).indexOf(document.activeElement);
  const opened = Array.from(old.querySelectorAll("details"), ({ open }) => open);
  old.replaceWith(part);
  adopt(part);
  for (const [index, details] of part.querySelectorAll("details").entries()) details.open = opened[index];
  for (const [index, box] of part.querySelectorAll(".scroll").entries()) box.scrollTo(...(scrolls[index] ?? [0, 0]));
  part.querySelectorAll("a")[focused]?.focus({ preventScroll: true });
  return true;
}

async function refresh() {
  const started = performance.now();
  const response = document.hidden ? undefined : await fetch(location.href).catch(() => Response.error());
  const text = response?.ok ? await response.text().catch(() => "") : "";
  if (response) document.getElementById("offline").hidden = response.status !== 0;
  if (text) {
    const page = new DOMParser().parseFromString(text, "text/html");
    const isCurrent = Array.from(page.querySelectorAll("[data-part]"), replace).every(Boolean);
    if (isCurrent && page.body.dataset.live !== "true") return;
  }
  // A page that is costly to make is asked for less often, since a driver makes it between scheduling tasks.
  setTimeout(refresh, Math.max(REFRESH_MS, 10 * (performance.now() - started)));
}

for (const part of document.querySelectorAll("[data-part]")) adopt(part);
if (document.body.dataset.live === "true") setTimeout(refresh, REFRESH_MS);
