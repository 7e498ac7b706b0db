"use strict";

const page = document.documentElement.dataset;
const SESSION = `zt-session${page.root}`;
const POLL_MS = 1500;
// A card that has just appeared takes no click: that was meant for whatever was there before.
const ARMING_MS = 800;
const PATIENCE_MS = 8000;
const DRAFT = "zt-intent";

const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const ask = (url, options) => fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS), ...options });
const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");
const linkSecret = () => (location.pathname.endsWith("/sign-in") ? location.hash.slice(1) : "");

// A browser that is set to refuse storage throws. The console then forgets, and still works.
function stored(area, key, value) {
  try {
    if (value === undefined) return window[area].getItem(key);
    if (value) window[area].setItem(key, value);
    else window[area].removeItem(key);
  } catch {}
  return null;
}

// The session's path stays out of the address bar, so that an address is safe to pass on.
// This runs before the first paint: someone who is signed in never sees the sign-in form.
function findSession() {
  const base = stored("localStorage", SESSION);
  if (page.base) stored("localStorage", SESSION, page.base);
  else if (!("tried" in page) || "refused" in page || linkSecret()) return;
  else if (base && base !== page.tried) return location.replace(base + page.place + location.hash);
  history.replaceState(null, "", page.root + page.place + location.hash);
}

function offerLink() {
  const [secret, form] = [linkSecret(), byId("by-link")];
  if (!secret) return;
  history.replaceState(null, "", location.pathname + location.search);
  form.elements.link.value = secret;
  form.hidden = false;
  for (const other of all("#by-token, #by-provider")) other.hidden = true;
  form.querySelector("button").focus();
}

function signInPage() {
  offerLink();
  addEventListener("hashchange", offerLink);
  const base = stored("localStorage", SESSION);
  if (base && byId("resume")) Object.assign(byId("resume"), { href: base + page.place, hidden: false });
}

function showTimes(within = document) {
  for (const time of all("time", within)) {
    const date = new Date(time.dateTime);
    const seconds = (Date.now() - date) / 1000;
    const unit = [["d", 86400], ["h", 3600], ["min", 60]].find(([, length]) => seconds >= length);
    const ago = unit ? `${Math.floor(seconds / unit[1])} ${unit[0]} ago` : "just now";
    time.textContent = time.dataset.show === "ago" ? ago : date.toLocaleTimeString();
    time.title = date.toLocaleString();
  }
}

const pendingCards = () => all("[data-hold]:not(.settled)");

async function fetchCard(id, tried) {
  const response = await ask(`${page.base}/holds/${id}/card${tried ? `?tried=${tried}` : ""}`);
  if (!response.ok) throw new Error(`the card of ${id}: ${response.status}`);
  return (await parse(response)).querySelector("article");
}

const tell = (card, problem) => (card.querySelector(".problem").textContent = problem);

// The outcome is laid over the buttons, so the card keeps its size and nothing below it moves.
async function settle(card) {
  const { hold, tried } = card.dataset;
  const latest = await fetchCard(hold, tried);
  const outcome = latest.querySelector(".outcome");
  const [form, shown] = [card.querySelector(".decision"), card.querySelector(".outcome")];
  if (!outcome || tried !== card.dataset.tried || shown?.isEqualNode(outcome)) return;
  const counted = Boolean(tried) && !outcome.matches(".late");
  if (counted) stored("sessionStorage", hold, "");
  // A note that came too late stays on screen, to be copied.
  card.classList.toggle("unsent", Boolean(form.elements.note.value) && !counted);
  card.classList.add("settled");
  card.querySelector(".status").replaceWith(latest.querySelector(".status"));
  form.elements.note.readOnly = true;
  for (const button of all("button", form)) button.disabled = true;
  tell(card, "");
  const focused = shown === document.activeElement;
  shown?.remove();
  form.after(outcome);
  if (focused) outcome.focus({ preventScroll: true });
  if (outcome.matches(".late")) outcome.scrollIntoView({ block: "nearest" });
  if (byId("clear")) byId("clear").disabled = false;
}

async function decide(event) {
  event.preventDefault();
  const [form, card] = [event.target, event.target.closest(".stop")];
  if (form.ariaBusy === "true" || !event.submitter) return;
  const action = event.submitter.getAttribute("formaction") ?? form.action;
  form.ariaBusy = "true";
  card.dataset.tried = action.split("/").pop();
  delete card.dataset.unanswered;
  tell(card, "");
  try {
    const body = new URLSearchParams(new FormData(form, event.submitter));
    const response = await ask(action, { method: "POST", body, redirect: "manual" });
    if (response.status > 500) throw new Error(`the decision: ${response.status}`);
    const answer = response.type === "opaqueredirect" ? null : await parse(response);
    if (answer && !answer.querySelector(".outcome")) {
      delete card.dataset.tried;
      const reload = response.status === 401 ? " Reload to sign in; your note is kept." : "";
      return tell(card, `Not decided. ${messageOf(answer)}${reload}`);
    }
    await settle(card);
    card.querySelector(".outcome")?.focus({ preventScroll: true });
  } catch {
    card.dataset.unanswered = "";
    if (!card.matches(".settled")) tell(card, "zt did not answer. Checking whether your decision arrived…");
  } finally {
    form.ariaBusy = "false";
  }
}

const messageOf = (answer) => answer.querySelector("#message, #why")?.textContent ?? "Try again.";

// A second tap would spend a link twice. One that comes much later is someone trying again.
function submitOnce(event) {
  const form = event.target;
  if (event.defaultPrevented || form.method !== "post") return;
  if (form.ariaBusy === "true") return event.preventDefault();
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = "false"), 4 * PATIENCE_MS);
}

// What was typed outlasts a reload, an error and a new sign-in, until it is sealed.
function keepDraft(form) {
  const fields = all("textarea, input:not([type=hidden])", form);
  const draft = JSON.parse(stored("sessionStorage", DRAFT) ?? "{}");
  for (const field of "typed" in form.dataset ? [] : fields) {
    field.value = draft[field.name] ?? field.value;
    if (field.value) field.closest("details")?.setAttribute("open", "");
  }
  const typed = () => Object.fromEntries(fields.map(({ name, value }) => [name, value]));
  form.addEventListener("input", () => stored("sessionStorage", DRAFT, JSON.stringify(typed())));
}

function enableForm(card) {
  const { note } = card.querySelector("form").elements;
  note.value ||= stored("sessionStorage", card.dataset.hold) ?? "";
  note.addEventListener("input", () => stored("sessionStorage", card.dataset.hold, note.value));
  note.form.addEventListener("submit", decide);
}

function arm(card) {
  const form = card.querySelector("form");
  form.inert = true;
  setTimeout(() => (form.inert = false), ARMING_MS);
}

// Cards are only ever added at the end. Old ones go by themselves only if no button is left to move.
async function admit(pending) {
  const inbox = byId("inbox");
  const shown = new Set(all("[data-hold]").map((card) => card.dataset.hold));
  const unseen = pending.filter((id) => !shown.has(id));
  const room = Number(inbox.dataset.most) - pendingCards().length;
  for (const id of unseen.slice(0, room)) {
    const card = await fetchCard(id);
    if (!card.dataset.hold) continue;
    if (!pendingCards().length) clear(".settled:not(.unsent, :has(.late))");
    inbox.append(card);
    showTimes(card);
    enableForm(card);
    arm(card);
    byId("announcer").textContent = `New hold: ${card.querySelector("h2").textContent}`;
  }
  const more = unseen.length - room;
  byId("more").textContent = more > 0 ? `${more} more will appear as you decide these.` : "";
}

function clear(selector) {
  for (const card of all(selector)) card.remove();
  byId("clear").disabled = !document.querySelector(".settled");
  pendingCards().forEach(arm);
}

// Only the parts that a new event changes are replaced, so an open menu stays open.
async function follow() {
  const { seq } = await (await answerTo(page.head)).json();
  if (String(seq) === page.seq || !getSelection().isCollapsed) return;
  const latest = await parse(await answerTo(page.base + page.place));
  if (!latest.getElementById("lead")) return location.reload();
  const link = document.activeElement.closest("[data-live] a")?.getAttribute("href");
  for (const part of all("[data-live]")) {
    const fresh = latest.getElementById(part.id);
    all("details", part).forEach(({ open }, at) => all("details", fresh)[at]?.toggleAttribute("open", open));
    part.replaceWith(fresh);
  }
  all("[data-live] a").find((a) => a.getAttribute("href") === link)?.focus({ preventScroll: true });
  showTimes();
  page.seq = latest.documentElement.dataset.seq;
  if (!("closed" in byId("lead").dataset)) return;
  delete page.head;
  document.querySelector(".heading .halt")?.remove();
}

class SignedOut extends Error {}

async function answerTo(url) {
  const response = await ask(url);
  if (response.status === 401) throw new SignedOut(messageOf(await parse(response)));
  if (!response.ok) throw new Error(`${url}: ${response.status}`);
  return response;
}

async function look(title) {
  if (page.head) await follow();
  if (!byId("waiting")) return "";
  const unanswered = all("[data-unanswered]:not(.settled)");
  const response = await answerTo(`${page.base}/pulse`);
  const { pending, failing } = await response.json();
  byId("waiting").textContent = pending.length > 99 ? "99+" : pending.length;
  byId("waiting").classList.toggle("none", !pending.length);
  document.title = pending.length ? `(${pending.length}) ${title}` : title;
  const decided = pendingCards().filter((card) => !pending.includes(card.dataset.hold));
  await Promise.all([...decided, ...all(".settled:has([data-awaited])")].map(settle));
  for (const card of unanswered.filter((each) => each.matches("[data-unanswered]:not(.settled)"))) {
    tell(card, "Your decision has not arrived. The step is still held: choose again.");
  }
  if (byId("inbox")) await admit(pending);
  const explained = document.querySelector(".undelivered");
  return failing && !explained ? "Notifications are failing. Open the inbox to see why." : "";
}

async function watch() {
  const { title } = document;
  for (;;) {
    const trouble = await look(title).catch((error) =>
      error instanceof SignedOut ? `${error.message} Reload to sign in.` : "zt is not answering. This page may be out of date.",
    );
    if (byId("trouble").textContent !== trouble) byId("trouble").textContent = trouble;
    await new Promise((wake) => setTimeout(wake, POLL_MS));
  }
}

// No key decides anything: j and k only move between cards.
function onKey(event) {
  if (event.key === "Escape") {
    for (const menu of all(".account[open], .halt[open]")) {
      menu.open = false;
      menu.querySelector("summary").focus();
    }
  }
  const step = { j: 1, k: -1 }[event.key];
  const typing = event.target.matches("input, textarea, select");
  if (!step || typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const cards = all(".stop");
  const card = cards[cards.indexOf(document.activeElement.closest(".stop")) + step];
  card?.focus({ preventScroll: true });
  card?.scrollIntoView();
}

async function copyVariables(event) {
  getSelection().selectAllChildren(byId("variables"));
  // Browsers offer the clipboard only over HTTPS and on loopback. Elsewhere the text is selected.
  await navigator.clipboard?.writeText(byId("variables").textContent);
  event.target.textContent = navigator.clipboard ? "Copied" : "Selected";
}

findSession();
addEventListener("DOMContentLoaded", () => {
  showTimes();
  pendingCards().forEach(enableForm);
  all(".whole[data-hold]").forEach(arm);
  addEventListener("keydown", onKey);
  addEventListener("submit", submitOnce);
  addEventListener("pageshow", () => all("form").forEach((form) => (form.ariaBusy = "false")));
  addEventListener("focus", () => showTimes());
  byId("clear")?.addEventListener("click", () => clear(".settled"));
  byId("copy")?.addEventListener("click", copyVariables);
  byId("sign-out")?.addEventListener("submit", () => stored("localStorage", SESSION, ""));
  byId("sign-out")?.addEventListener("submit", () => stored("sessionStorage", DRAFT, ""));
  setInterval(showTimes, 20000);
  if (byId("by-link")) signInPage();
  if (byId("declare")) keepDraft(byId("declare"));
  if (byId("variables")) stored("sessionStorage", DRAFT, "");
  if (byId("waiting") || page.head) watch();
});
