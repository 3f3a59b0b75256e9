"use strict";
// Lists the identities and the links to review. Users' text only ever becomes text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const [search, order, list, found, more, links] =
  ["search", "order", "people", "found", "more", "links"].map(id => document.getElementById(id));
const PAGE = 8, STRIP = 8;
const COLOURS = ["#3b78e7", "#f08a24", "#2ca25f", "#e0455f", "#9565d8", "#d4b106", "#1bb5c4", "#9c6644", "#ee86c3", "#7b8794"];

const visits = data.visits.key.map((_, row) => {
  const visit = Object.fromEntries(Object.entries(data.visits).map(([name, all]) => [name, all[row]]));
  return { ...visit, name: data.cameras[visit.camera].replace(/^\d+$/, "cam $&") };
});
const people = new Map(data.identities.map(([id, tracklets, cameras]) =>
  [id, { id, tracklets, cameras, visits: [], confidence: 100 }]));
for (const visit of visits) {
  const person = people.get(visit.identity);
  person.visits.push(visit);
  person.confidence = Math.min(person.confidence, visit.confidence);
}

function make(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.filter(Boolean));
  return node;
}

function styled(node, properties) {
  for (const [name, value] of Object.entries(properties)) node.style.setProperty(name, value);
  return node;
}

const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const tinted = (node, visit) => styled(node, { "--camera": COLOURS[visit.camera % COLOURS.length] });
const caption = visit => `${visit.name} ${visit.when}`;
const timeOfDay = visit => visit.when.split(" ").pop();
const cameraName = visit => Object.assign(tinted(make("span", "name camera", visit.name), visit), { title: visit.name });

function picture(visit) {
  if (!visit.picture) return data.pictures ? make("span", "picture") : null;
  const source = { src: `data:image/jpeg;base64,${visit.picture}`, alt: caption(visit), title: caption(visit) };
  return Object.assign(make("img", "picture"), source);
}

function tile(visit, note) {
  const node = make("div", "visit", picture(visit), cameraName(visit), make("span", "", timeOfDay(visit)),
    make("span", "quiet", note));
  node.title = `Tracklet ${visit.tracklet}, ${caption(visit)}, confidence ${visit.confidence}%`;
  return node;
}

function timeline(some) {
  const first = some[0].start, last = some.reduce((a, b) => (b.start > a.start ? b : a));
  const span = Math.max(...some.map(visit => visit.start + visit.lasts)) - first || 1;
  const lanes = new Map();
  for (const visit of some) {
    if (!lanes.has(visit.camera)) lanes.set(visit.camera, [cameraName(visit), make("div", "lane")]);
    const mark = styled(tinted(make("i", ""), visit),
      { left: `${100 * (visit.start - first) / span}%`, width: `${100 * visit.lasts / span}%` });
    lanes.get(visit.camera)[1].append(Object.assign(mark, { title: caption(visit) }));
  }
  const sameDay = last.when.slice(0, 10) === some[0].when.slice(0, 10);
  const ends = make("div", "ends quiet", make("span", "", some[0].when),
    some[1] && make("span", "", sameDay ? timeOfDay(last) : last.when));
  return make("div", "timeline", ...[...lanes.values()].flat(), ends);
}

function detail(person) {
  const timed = person.visits.filter(visit => visit.when);
  const clocks = [...new Set(timed.map(visit => visit.clock))];
  return make("div", "detail",
    ...clocks.map(clock => timeline(timed.filter(visit => visit.clock === clock))),
    make("div", "visits", ...person.visits.map(visit => tile(visit, `${visit.key} · ${visit.confidence}%`))),
    person.visits.length < person.tracklets &&
      make("p", "note", `Showing ${person.visits.length} of ${counted(person.tracklets, "tracklet")}.`));
}

function row(person) {
  const stops = person.visits.filter((visit, i) => visit.camera !== person.visits[i - 1]?.camera);
  const pictured = person.visits.filter(visit => visit.picture);
  const spread = pictured.filter((_, i) => (i * STRIP) % pictured.length < STRIP);
  const node = make("details", "person", make("summary", "",
    make("span", "who", make("b", "", `Identity ${person.id}`),
      make("span", "quiet", `${counted(person.tracklets, "tracklet")} · ${counted(person.cameras, "camera")}`)),
    data.pictures && make("span", "strip", ...spread.map(picture)),
    make("span", "route", make("span", "stops", ...stops.slice(0, 12).map(cameraName)),
      make("span", "quiet", [person.visits[0].when, `lowest confidence ${person.confidence}%`].filter(Boolean).join(" · ")))));
  node.addEventListener("toggle", () => node.append(detail(person)), { once: true });
  return node;
}

// A whole id, key or name wins; only where none fits does part of a name or time count.
function matching(text) {
  const all = [...people.values()], wanted = text.trim().toLowerCase();
  if (!wanted) return all;
  const id = wanted.replace(/^(identity\s*|#)/, ""), same = value => value.toLowerCase() === wanted;
  const tests = [
    person => String(person.id) === id || person.visits.some(visit => same(visit.key) || same(visit.name)),
    person => person.visits.some(visit => same(visit.tracklet)),
    person => wanted.split(/\s+/).every(word =>
      person.visits.some(visit => `${caption(visit)} ${visit.tracklet}`.toLowerCase().includes(word))),
  ];
  const hits = tests.map(test => all.filter(test)).find(some => some.length) ?? [];
  return hits.map(person => ({ ...person, named: String(person.id) === id }));
}

const ORDERS = {
  cameras: (a, b) => b.cameras - a.cameras || b.confidence - a.confidence,
  tracklets: (a, b) => b.tracklets - a.tracklets,
  confidence: (a, b) => a.confidence - b.confidence,
  id: (a, b) => a.id - b.id,
};
let matches = [];

function showMore(count) {
  list.append(...matches.slice(list.children.length, list.children.length + count).map(row));
  more.hidden = list.children.length === matches.length;
  found.textContent = matches.length
    ? `${list.children.length} of ${matches.length.toLocaleString("en")}` : "No identity on this page matches.";
}

function refresh() {
  matches = matching(search.value).sort((a, b) => b.named - a.named || ORDERS[order.value](a, b));
  list.replaceChildren();
  showMore(PAGE);
}

function link([earlier, later, chance]) {
  const a = visits[earlier], b = visits[later];
  const open = Object.assign(make("a", "", `Identity ${a.identity}`), { href: "#identities" });
  open.addEventListener("click", () => {
    search.value = `identity ${a.identity}`;
    refresh();
    list.firstChild.open = true;
  });
  const day = a.when.split(" ").at(-2), gap = b.gap[0] === "-" ? `${b.gap.slice(1)} together` : `${b.gap} apart`;
  return make("div", "card link",
    make("h3", "", open, make("small", "", `${chance || "<1"}%`)),
    make("div", "pair", tile(a, a.key), tile(b, b.key)),
    b.gap && make("p", "note", [day, gap].filter(Boolean).join(" · ")));
}

search.addEventListener("input", refresh);
order.addEventListener("change", refresh);
more.addEventListener("click", () => showMore(5 * PAGE));
links.append(...data.links.map(link));
refresh();
