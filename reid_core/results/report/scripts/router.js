// The address after the # says which page shows, and keys press the buttons that name them.
const REFRESH_MILLISECONDS = 1500;

async function overviewPage() {
  const { html, current } = await ask("overview");
  document.title = `${site.name} · reidnet`;
  if (!current) refresh = setTimeout(show, REFRESH_MILLISECONDS);
  const updating = make("p.notice.updating", "Working the latest corrections into these figures…");
  return make("div", !current && updating, make("div", { innerHTML: html })); // The templates have escaped it.
}

const PAGES = { "": overviewPage, people: peoplePage, person: personPage, questions: questionsPage, compare: comparePage, corrections: correctionsPage, search: searchPage };
const TAB_OF = { person: "people", compare: "people" };
let showing, refresh, shownAddress;

async function show() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/);
  const [name, ...parts] = path.split("/");
  clearTimeout(refresh);
  main.ondragover = main.ondrop = main.onpaste = null;
  main.ariaBusy = "true";
  const build = async () => {
    if (!Object.hasOwn(PAGES, name)) throw new Error("There is no such page.");
    return PAGES[name](Object.fromEntries(new URLSearchParams(query)), ...parts);
  };
  const built = (showing = build().catch(error => make("section", heading("Not shown", error.message))));
  const page = await built;
  if (built !== showing) return;
  main.replaceChildren(page);
  main.ariaBusy = "false";
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === `#/${TAB_OF[name] ?? name}` ? "page" : null;
  if (shownAddress !== undefined) main.focus({ preventScroll: true });
  if (shownAddress !== location.hash) scrollTo(0, 0);
  shownAddress = location.hash;
}

addEventListener("hashchange", show);
addEventListener("keydown", event => {
  const isTyping = event.target.matches("input, select") || document.querySelector("dialog");
  if (isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey || main.ariaBusy === "true") return;
  const key = event.key.toUpperCase();
  const pressed = [...document.querySelectorAll("[aria-keyshortcuts]")].find(node => node.getAttribute("aria-keyshortcuts") === key);
  if (pressed) pressed.click();
  else if (key === "U" && given.length) undo(given.at(-1));
});
show();
