
// Filters and pages the records and the review queue. Without scripts, each list is shown whole.

function setUpList(card) {
  const PAGE = Number(card.dataset.page);
  const section = card.closest("section");
  const items = [...card.children];
  const [words, ...choices] = section.querySelectorAll(".filters > *");
  const controls = [words, ...choices];
  const [count, more] = section.querySelector(".pager").children;
  const folded = (text) => text.normalize("NFD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
  const texts = new Map();
  let matches = items;
  let shown = [];

  // Only what the record says: the page's own words would match every item.
  function textOf(item) {
    if (!texts.has(item)) {
      const parts = [...item.querySelectorAll(".title, .own")];
      texts.set(item, folded(parts.map((part) => part.textContent).join(" ")));
    }
    return texts.get(item);
  }

  function show(some) {
    for (const item of shown) item.classList.remove("shown");
    for (const item of some) item.classList.add("shown");
    shown = some;
    more.hidden = matches.every((item) => item.classList.contains("shown"));
    card.hidden = !shown.length;
    count.textContent = matches.length
      ? `Showing ${shown.length.toLocaleString("en")} of ${matches.length.toLocaleString("en")}`
      : "No record matches. Try fewer words or choices.";
  }

  // Choosing `ADR` also keeps `ADR rejected`.
  const has = (item, { name, value }) => !value || `${item.dataset[name]} `.startsWith(`${value} `);

  function filter() {
    const wanted = folded(words.value).split(/\s+/).filter(Boolean);
    matches = items.filter(
      (item) => choices.every((choice) => has(item, choice)) && wanted.every((word) => textOf(item).includes(word)),
    );
    show(matches.length < 2 * PAGE ? matches : matches.slice(0, PAGE));
  }

  function reset(values) {
    for (const control of controls) control.value = values[control.name] ?? "";
    filter();
  }

  for (const control of controls) control.addEventListener("input", filter);
  more.addEventListener("click", () => {
    const before = new Set(shown);
    const next = matches.filter((item) => !before.has(item)).slice(0, 4 * PAGE);
    show([...shown, ...next]);
    next[0].querySelector("summary").focus();
  });
  filter();
  return {
    reset,
    save: () => [Object.fromEntries(controls.map(({ name, value }) => [name, value])), shown],
    restore([values, some]) {
      reset(values);
      show(some);
    },
    reveal(item) {
      if (item.parentNode !== card) return;
      if (!matches.includes(item)) reset({});
      if (!shown.includes(item)) show([...shown, item]);
    },
  };
}

addEventListener("DOMContentLoaded", () => {
  for (const card of document.querySelectorAll("[data-page]")) lists.push((card.list = setUpList(card)));
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input")) return;
  event.preventDefault();
  (event.target.closest("section")?.querySelector("input") ?? document.querySelector("#records input"))?.focus();
});
