// Every page works without this script. It adds live updates, values on hover, progress, keys and the theme switch.
"use strict";

const refreshMillis = 5000;
const progressMillis = 500;
const root = document.documentElement;
const find = (selector) => document.querySelector(selector);

root.classList.add("has-script");
root.dataset.theme = localStorage.theme ?? "";

const identity = (node) => `${node.nodeName} ${node.dataset?.name ?? ""}`;

// morph makes a node like a fresh one in place, so that focus and scroll stay. Forms are left as they were filled.
function morph(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return;
  }
  if (node.nodeName === "FORM" || node.isEqualNode(fresh)) return;
  // A focused link or button must not come to mean something else.
  if (node.nodeName === "TR" && node.querySelector(":focus, button:hover") && targets(node) !== targets(fresh)) return;
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  const wanted = [...fresh.childNodes];
  let old = node.firstChild;
  const drop = () => {
    const gone = old;
    old = old.nextSibling;
    gone.remove();
  };
  wanted.forEach((child, i) => {
    while (old && !wanted.some((later, j) => j >= i && identity(later) === identity(old))) drop();
    if (old && identity(old) === identity(child)) {
      morph(old, child);
      old = old.nextSibling;
    } else {
      node.insertBefore(child, old);
    }
  });
  while (old) drop();
}

function targets(row) {
  return [...row.querySelectorAll("a, button")].map((e) => e.getAttribute("href") ?? e.getAttribute("formaction")).join();
}

function showState(state) {
  find("#live").textContent = find("#live").dataset.state = state;
  find("#live").ariaPressed = state !== "Paused";
}

async function refresh() {
  if (document.hidden || sessionStorage.paused || !getSelection().isCollapsed) return;
  try {
    const response = await fetch(location.href, { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(4 * refreshMillis) });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    if (fresh.querySelector("body.login")) return showState("Logged out");
    if (!response.ok) return showState(response.status === 404 ? "Gone" : "Not updating");
    for (const part of document.querySelectorAll("[data-refresh]")) morph(part, fresh.getElementById(part.id));
    showState(sessionStorage.paused ? "Paused" : "Live");
  } catch {
    showState("No answer");
  }
}

async function keepFresh() {
  await refresh();
  setTimeout(keepFresh, refreshMillis);
}

function showReading(reading) {
  const tip = find("#tip");
  find(".reading.shown")?.classList.remove("shown");
  tip.hidden = !reading;
  if (!reading) return;
  reading.querySelector("title")?.remove(); // or the browser would show it too
  reading.classList.add("shown");
  tip.textContent = reading.dataset.reading;
  const { left, top } = reading.querySelector("path").getBoundingClientRect();
  tip.style.left = `${Math.max(4, left > innerWidth / 2 ? left - tip.offsetWidth - 10 : left + 10) + scrollX}px`;
  tip.style.top = `${top + scrollY}px`;
}

function stepReading(plot, step) {
  const readings = [...plot.querySelectorAll(".reading")];
  const at = readings.indexOf(find(".reading.shown"));
  showReading(at < 0 ? readings.at(-1) : readings[at + step] ?? readings[at]);
}

// onConfirm lets a confirmation go once, and says how far it has come until its answer replaces the page.
function onConfirm(event) {
  const row = event.target.querySelector(".submit");
  if (row.querySelector("output")) return event.preventDefault();
  const status = row.appendChild(Object.assign(document.createElement("output"), { textContent: "Working…" }));
  const poll = setInterval(async () => {
    const response = await fetch("progress");
    if (response.headers.has("Content-Disposition")) status.textContent = `Working… ${await response.text()}`;
  }, progressMillis);
  addEventListener("pagehide", () => {
    clearInterval(poll);
    status.remove();
  });
}

let lastKey = "";

function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input:not([type=checkbox]), textarea, select")) return;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  const search = find("input[type=search]");
  if (lastKey === "g") find(`[data-key="${CSS.escape(key)}"]`)?.click();
  else if (key === "/" && search) search.select();
  else if (step && target.matches(".plot")) stepReading(target, step);
  else return void (lastKey = key);
  lastKey = "";
  event.preventDefault();
}

addEventListener("DOMContentLoaded", () => {
  if (!find("#main")) return;
  document.body.append(Object.assign(document.createElement("output"), { id: "tip", hidden: true }));
  addEventListener("pointerover", (event) => showReading(event.target.closest(".reading")));
  addEventListener("focusout", () => showReading(null));
  addEventListener("keydown", onKey);
  find("aside [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  find("#theme").addEventListener("click", () => {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.theme = root.dataset.theme = dark ? "light" : "dark";
  });
  find("#all")?.addEventListener("change", ({ target }) => {
    for (const box of document.querySelectorAll("[name=message]")) box.checked = target.checked;
  });
  find("[type=hidden][name=confirmed]")?.form.addEventListener("submit", onConfirm);
  if (!find("#live")) return;
  showState(sessionStorage.paused ? "Paused" : "Live");
  find("#live").addEventListener("click", () => {
    sessionStorage.paused = sessionStorage.paused ? "" : "yes";
    showState(sessionStorage.paused ? "Paused" : "Live");
    refresh();
  });
  document.addEventListener("visibilitychange", refresh);
  setTimeout(keepFresh, refreshMillis);
});
