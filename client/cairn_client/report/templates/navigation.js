// Links within the page. A link may change the filters to show its target, so Back and Forward
// put the filters, the focus and the scroll position back as they were.
"use strict";

document.documentElement.classList.add("js");

const byId = (id) => document.getElementById(id);
const titleOf = (item) => item.querySelector(".title").textContent;

// The lists that can hide an item. Each has `save`, `restore` and `reveal`.
const lists = [];
const views = new Map();
let entry = 0;

function saveView() {
  const focus = document.activeElement;
  views.set(entry, { lists: lists.map((list) => list.save()), focus, top: focus.getBoundingClientRect().top });
}

function restoreView({ lists: saved, focus, top }) {
  lists.forEach((list, number) => list.restore(saved[number]));
  focus.focus({ preventScroll: true });
  // By the element, since a record above it may have been opened.
  scrollBy(0, focus.getBoundingClientRect().top - top);
}

function arrive(hash) {
  const target = byId(hash.slice(1));
  if (!target) return;
  for (const list of lists) list.reveal(target);
  for (const marked of document.querySelectorAll(".reached")) marked.classList.remove("reached");
  const isItem = target.matches("details");
  if (isItem) target.classList.add("reached");
  else target.tabIndex = -1;
  if (isItem) target.open = true;
  target.scrollIntoView();
  (isItem ? target.querySelector("summary") : target).focus({ preventScroll: true });
}

function newEntry(hash, write = "pushState") {
  entry = Math.random(); // The entries from before a reload have no view, and must match none.
  history[write](entry, "", hash);
}

function leave(from, hash) {
  from.focus({ preventScroll: true }); // Safari does not focus what is clicked.
  saveView();
  history.scrollRestoration = "manual";
  newEntry(hash);
}

document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const hash = link.getAttribute("href");
  leave(link, hash);
  if (link.dataset.show) byId("all").list.reset({ state: link.dataset.show });
  arrive(hash);
});

addEventListener("popstate", ({ state }) => {
  saveView();
  if (views.has(state)) return restoreView(views.get((entry = state)));
  newEntry(location.hash, "replaceState");
  arrive(location.hash);
});

addEventListener("load", () => {
  newEntry(location.hash, "replaceState");
  arrive(location.hash);
});
