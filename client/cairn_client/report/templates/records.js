// Filters and pages the list of records. Without scripts, the list is shown whole.
"use strict";

document.documentElement.classList.add("js");

const byId = (id) => document.getElementById(id);
const titleOf = (record) => record.querySelector(".title").textContent;

function setUpRecords() {
  const PAGE = 25;
  const records = [...document.querySelectorAll(".record")];
  const [words, state, kind, more] = ["words", "state", "kind", "more"].map(byId);
  const folded = (text) => text.normalize("NFD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
  const texts = new Map();
  let matches = records;
  let shown = [];

  // Without the titles of related records, which would make it match their words too.
  function textOf(record) {
    if (!texts.has(record)) {
      const parts = [...record.querySelectorAll("summary, .claims, p:not(.link)")];
      texts.set(record, folded(parts.map((part) => part.textContent).join(" ")));
    }
    return texts.get(record);
  }

  function show(some) {
    for (const record of shown) record.classList.remove("shown");
    for (const record of some) record.classList.add("shown");
    shown = some;
    more.hidden = shown.length >= matches.length;
    byId("all").hidden = !shown.length;
    byId("count").textContent = matches.length
      ? `Showing ${shown.length.toLocaleString("en")} of ${matches.length.toLocaleString("en")}`
      : "No record matches. Try fewer words, or any state and kind.";
  }

  function filter() {
    const wanted = folded(words.value).split(/\s+/).filter(Boolean);
    matches = records.filter(
      (record) =>
        (!state.value || record.dataset.state === state.value) &&
        (!kind.value || record.dataset.kind === kind.value) &&
        wanted.every((word) => textOf(record).includes(word)),
    );
    show(matches.length < 2 * PAGE ? matches : matches.slice(0, PAGE));
  }

  function reset(wantedState) {
    [words.value, state.value, kind.value] = ["", wantedState, ""];
    filter();
  }

  // A link may lead to a record that the filter or the paging hides.
  function reveal(hash) {
    const record = byId(hash.slice(1));
    if (!record?.matches(".record")) return;
    if (!matches.includes(record)) reset("");
    if (!shown.includes(record)) show([...shown, record]);
    record.open = true;
    record.scrollIntoView();
    record.querySelector("summary").focus();
  }

  for (const control of [words, state, kind]) control.addEventListener("input", filter);
  more.addEventListener("click", () => {
    const before = new Set(shown);
    const next = matches.filter((record) => !before.has(record)).slice(0, 4 * PAGE);
    show([...shown, ...next]);
    next[0].querySelector("summary").focus();
  });
  addEventListener("hashchange", () => reveal(location.hash));
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a");
    if (link?.dataset.show) reset(link.dataset.show);
    // Following the same link twice changes no hash.
    if (link?.getAttribute("href") === location.hash && byId(location.hash.slice(1)).matches(".record")) {
      event.preventDefault();
      reveal(location.hash);
    }
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target === words) return;
    event.preventDefault();
    words.focus();
  });
  filter();
  reveal(location.hash);
}

addEventListener("DOMContentLoaded", () => byId("all") && setUpRecords());
