// What every page is made of. Users' text only ever becomes text nodes.
const site = JSON.parse(document.getElementById("site").textContent);
const live = !site.data;
const main = document.querySelector("main");
const COLOURS = ["#3b78e7", "#f08a24", "#2ca25f", "#e0455f", "#9565d8", "#d4b106", "#1bb5c4", "#9c6644", "#ee86c3", "#7b8794"];

/** An element from "tag.class.class", then optional properties, then children. False ones are left out. */
function make(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (rest[0]?.constructor === Object) Object.assign(node, rest.shift());
  node.append(...rest.flat().filter(Boolean));
  return node;
}

function styled(node, properties) {
  for (const [name, value] of Object.entries(properties)) node.style.setProperty(name, value);
  return node;
}

const number = value => value.toLocaleString("en");
const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
const percent = share => (share > 0.99 ? "over 99%" : share < 0.01 ? "under 1%" : `${Math.round(100 * share)}%`);
const timeOfDay = text => text.split(" ").pop();
const link = (href, ...children) => make("a", { href }, ...children);
const personLink = identity => link(`#/person/${identity}`, `Identity ${identity}`);
const keyLink = name => link(address("/people", { name }), name);
const figure = (value, caption) => make("div.figure", make("b", value), make("span", caption));

function duration(seconds) {
  const [hours, minutes, rest] = [3600, 60, 1].map(unit => Math.floor(Math.round(seconds) / unit));
  if (hours) return `${hours} h ${minutes % 60} min`;
  return minutes ? `${minutes} min ${rest % 60} s` : `${rest} s`;
}

const cameraLabel = name => name.replace(/^\d+$/, "cam $&");
const tinted = (node, camera) => styled(node, { "--camera": COLOURS[site.cameras.indexOf(camera) % COLOURS.length] });
const cameraName = camera => tinted(make("span.name.camera", cameraLabel(camera)), camera);
const caption = visit => `${cameraLabel(visit.camera)} ${visit.from}`.trim();

function picture(visit, pictures) {
  const jpeg = pictures[visit.key];
  return jpeg && make("img.picture", { src: `data:image/jpeg;base64,${jpeg}`, alt: caption(visit), title: caption(visit) });
}

/** A button, which a key also presses. The router listens for the keys. */
function button(text, action, key) {
  const node = make("button", { type: "button", onclick: action }, text, key && make("kbd", key));
  if (key) node.setAttribute("aria-keyshortcuts", key);
  return node;
}

/** A page's heading, and a line that says what it is for. */
function heading(title, ...lead) {
  document.title = `${title} · ${site.name} · reidnet`;
  return [make("h1", title), lead.length > 0 && make("p", ...lead)];
}

/** Links to the pages before and after, for a list that shows `size` of `found` from `skip`. */
function pager(path, query, found, size) {
  const skip = Number(query.skip ?? 0);
  const to = (text, start) => link(address(path, { ...query, skip: start || "" }), text);
  return make("div.pager",
    make("span.quiet", { role: "status" }, `${number(Math.min(skip + 1, found))} to ${number(Math.min(skip + size, found))} of ${number(found)}`),
    skip > 0 && to("← Previous", Math.max(skip - size, 0)),
    skip + size < found && to("Next →", skip + size));
}

function address(path, query) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== "")).toString();
  return `#${path}${given && "?"}${given}`;
}
