const root = document.documentElement;
const THEME_KEY = "tastegraph-theme";

// A browser may deny storage to a local file. The theme then follows the system on each load.
function useStorage(action) {
  try {
    return action(localStorage);
  } catch {
    return null;
  }
}

// This runs before the body is parsed, so a dark page is never painted light.
root.dataset.theme =
  useStorage((storage) => storage.getItem(THEME_KEY)) ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

function initializeMenu() {
  const menu = document.getElementById("menu");
  menu.addEventListener("click", () => menu.setAttribute("aria-expanded", menu.getAttribute("aria-expanded") !== "true"));
  for (const link of document.querySelectorAll("nav a")) {
    link.addEventListener("click", () => menu.setAttribute("aria-expanded", false));
  }
  document.getElementById("theme").addEventListener("click", () => {
    root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark";
    useStorage((storage) => storage.setItem(THEME_KEY, root.dataset.theme));
  });
}

// Without a script or popovers, a term's link leads to its definition in the last section.
function initializeDefinitions() {
  const popover = document.getElementById("definition");
  if (!popover.showPopover) return;
  let source;
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a.term");
    if (!link) return;
    event.preventDefault();
    if (!popover.contains(link)) source = link;
    const term = document.getElementById(decodeURIComponent(link.hash.slice(1)));
    const heading = Object.assign(document.createElement("strong"), { textContent: term.textContent });
    popover.replaceChildren(heading, ...term.nextElementSibling.cloneNode(true).childNodes);
    popover.ariaLabel = term.textContent;
    popover.togglePopover(true);
    const box = source.getBoundingClientRect();
    const margin = 8;
    const left = Math.max(margin, Math.min(box.left, root.clientWidth - popover.offsetWidth - margin));
    const above = box.top - popover.offsetHeight - margin;
    const fitsBelow = box.bottom + popover.offsetHeight + 2 * margin < innerHeight;
    popover.style.left = `${scrollX + left}px`;
    popover.style.top = `${scrollY + (fitsBelow || above < 0 ? box.bottom + margin : above)}px`;
    popover.focus({ preventScroll: true });
  });
  popover.addEventListener("keydown", (event) => {
    const links = [...popover.querySelectorAll("a")];
    const boundary = event.shiftKey ? popover : (links.at(-1) ?? popover);
    if (event.key === "Escape" || (event.key === "Tab" && event.target === boundary)) {
      popover.hidePopover();
      source.focus({ preventScroll: true }); // Tab then continues from the term
    }
  });
  addEventListener("resize", () => popover.togglePopover(false));
}

function initializeSorting() {
  for (const table of document.querySelectorAll("table.sortable")) {
    const headings = [...table.tHead.rows[0].cells];
    headings.forEach((heading, column) => {
      const button = heading.querySelector("button");
      button.addEventListener("click", () => {
        const reverse = { ascending: "descending", descending: "ascending" };
        const order = reverse[heading.getAttribute("aria-sort")] ?? button.dataset.best;
        for (const other of headings) other.removeAttribute("aria-sort");
        heading.setAttribute("aria-sort", order);
        const sign = order === "ascending" ? 1 : -1;
        const compare = (...rows) => {
          const [a, b] = rows.map((row) => row.cells[column]);
          const missing = ("value" in b.dataset) - ("value" in a.dataset); // a cell without a number comes last
          if (missing) return missing;
          return sign * ("value" in a.dataset ? a.dataset.value - b.dataset.value : a.innerText.localeCompare(b.innerText));
        };
        table.tBodies[0].append(...[...table.tBodies[0].rows].sort(compare));
      });
    });
  }
}

addEventListener("DOMContentLoaded", () => {
  initializeMenu();
  initializeDefinitions();
  initializeSorting();
  // The page holds each figure once.
  for (const figure of document.querySelectorAll("figure")) {
    figure.querySelector("a[download]").href = figure.querySelector("img").src;
  }
});

// Paper cannot be unfolded.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const details of folded) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of folded) details.open = false;
});
