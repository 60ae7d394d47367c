// Runs in the browser. The server sends finished pages; this draws their charts and keeps live ones up to date.
// A page that is not up to date says so.
import { drawCharts } from "./charts.js";

const REFRESH_MS = 1000;
const SLOWEST_REFRESH_MS = 5000;
/** A reply that takes longer is called late, and one that takes far longer is asked for again. */
const LATE_MS = 3000;
const GIVE_UP_MS = 60_000;

const STOPPED = "The server has stopped answering. An application that has ended is in hibana history.";
const GONE = "The server no longer has this page. Another run may have taken its address.";
const HELD = "Updates are paused where text is selected.";

/** Each part as the server last sent it, by id. */
const sent = new Map();
let updated = new Date();
/** How long the latest replies took. */
let costs = [0, 0];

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
  if (sent.get(part.id) === part.innerHTML) return true;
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

/** Says why the page is not current, or with no reason that it is again. */
function warn(reason) {
  const note = document.getElementById("stale");
  note.hidden = !reason;
  note.firstElementChild.textContent = `Not updated since ${updated.toLocaleTimeString()}. ${reason}`;
  note.lastElementChild.hidden = reason !== GONE;
  document.body.dataset.stale = String(Boolean(reason) && reason !== HELD);
}

/** Gives why the page could not be brought up to date, if it could not. */
async function update() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(GIVE_UP_MS) });
  const text = await response.text();
  if (response.status === 404) return document.body.dataset.missing === "true" ? undefined : GONE;
  if (!response.ok) return `The server answers with ${response.status}: ${text.slice(0, 300)}`;
  const page = new DOMParser().parseFromString(text, "text/html");
  const parts = Array.from(page.querySelectorAll("[data-part]"));
  if (parts.map(({ id }) => id).join() !== [...sent.keys()].join()) return location.reload();
  if (!parts.map(replace).every(Boolean)) return getSelection().isCollapsed ? undefined : HELD;
  document.body.dataset.live = page.body.dataset.live;
  updated = new Date();
}

async function refresh() {
  if (document.hidden) {
    warn("It is catching up.");
    return document.addEventListener("visibilitychange", refresh, { once: true });
  }
  const started = performance.now();
  const late = setTimeout(warn, LATE_MS, "The server is slow to answer. A driver cannot while its own code is busy.");
  warn(await update().catch(() => STOPPED));
  clearTimeout(late);
  // A page that is costly to make is asked for less often, since a driver makes it between scheduling tasks. One slow
  // reply says nothing of that.
  costs = [costs[1], performance.now() - started];
  const pause = Math.min(SLOWEST_REFRESH_MS, Math.max(REFRESH_MS, 10 * Math.min(...costs)));
  if (document.body.dataset.live === "true") setTimeout(refresh, pause);
}

for (const part of document.querySelectorAll("[data-part]")) adopt(part);
if (document.body.dataset.live === "true") setTimeout(refresh, REFRESH_MS);
